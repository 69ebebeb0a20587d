# shellcheck shell=bash
# What is fetched before it is asked for, judged by counting the reads that had to go to a server.
# Variants: normal asan tsan

# Stores what A has made.
stored() {
	detach "$A"
	up
	sleep 0.1 # for so long after names were added, no listing may be cached
}

# prepared CASE: has A make the files, and store them.
prepared() {
	up_two
	tool-reading "$1" "$A" "$B"
	stored
}

# reading CASE: sets MISSES and AHEAD to what it added to B's counts.
reading() {
	local before
	read -ra before < <(status_of "$B" '.client | "\(.read_misses) \(.bytes_read_ahead)"')
	tool-reading "$1" "$A" "$B"
	MISSES=$(($(status_of "$B" .client.read_misses) - before[0]))
	AHEAD=$(($(status_of "$B" .client.bytes_read_ahead) - before[1]))
}

test_regular_readers_of_a_file_are_fetched_for_and_random_ones_are_not() {
	prepared make_big
	reading scattered
	between "$MISSES" 500 1000
	between "$AHEAD" 0 $((128 << 10))
	reading strided
	between "$MISSES" 1 10
	between "$AHEAD" $((990 * 4096)) $((1100 * 4096))
	reading backward
	between "$MISSES" 1 10
	reading sequential
	between "$MISSES" 1 40
	reading threads
	between "$MISSES" 1 160
}

test_files_read_in_the_order_of_their_making_are_fetched_ahead() {
	prepared make_files
	reading in_order
	between "$MISSES" 1 500
	between "$AHEAD" 1 $((2000 * 4096))
}

test_files_read_in_any_order_are_fetched_ahead_and_each_only_once() { # heavy
	prepared make_files
	reading shuffled
	between "$MISSES" 1 1000
	between $((AHEAD / 4096 + MISSES)) 1000 2020
	reading shuffled
	between $((AHEAD / 4096 + MISSES)) 0 500 # the kernel is free to drop some pages
}

test_fetching_resumes_after_a_directory_has_changed() { # heavy
	prepared make_files
	reading shuffled_after_changes
	between "$MISSES" 1 1000
}

test_fetching_begins_again_when_a_directory_that_was_read_has_grown() { # heavy
	prepared make_files
	reading shuffled_in_two_batches
	between "$MISSES" 1 2000 # of 4000
}

test_fetching_resumes_when_a_reader_leaves_the_order_of_making() { # heavy
	prepared make_files
	reading shuffled_after_order
	between "$MISSES" 1 1000
}

test_a_file_that_changes_after_it_was_fetched_is_read_afresh() { # heavy
	prepared make_files
	reading overwritten
	between "$AHEAD" $((1000 * 4096)) $((4000 * 4096))
}

test_a_tree_is_fetched_ahead_of_a_walk() {
	prepared make_tree
	reading walk
	between "$MISSES" 1 600 # of 1,248 files
}

test_a_reader_of_a_few_files_in_each_directory_is_soon_fetched_little() { # heavy
	prepared make_shelves
	reading few_of_each
	between $((AHEAD / 4096)) 0 1200 # for 600 files
}

test_one_file_from_a_large_directory_fetches_no_other() { # heavy
	prepared make_files
	ls -l "$B" >listing
	cmp "$A/7" "$B/7"
	equal "$(status_of "$B" .client.bytes_read_ahead)" 0
}

# directories COUNT NAME...: has A make each, with that many files of 4 KiB, and store them.
directories() {
	local name
	up_two
	for name in "${@:2}"; do
		mkdir "$A/$name"
		head -c $(($1 * 4096)) /dev/urandom | split -b 4096 -a 3 -d - "$A/$name/"
	done
	stored
}

test_reading_in_two_directories_does_not_fetch_a_third() {
	directories 200 code data other
	cat "$B"/code/{000..199} "$B"/data/{000..199} >/dev/null
	between "$(status_of "$B" .client.bytes_read_ahead)" 1 $((400 * 4096))
}

test_a_directory_that_programs_have_left_is_fetched_no_further() {
	directories 400 left next
	cat "$B"/left/{300,100,200,000} >/dev/null
	sleep 1 # longer than it takes to count as left
	cat "$B"/next/{000..399} >/dev/null
	between "$(status_of "$B" .client.bytes_read_ahead)" 1 $((450 * 4096))
}
