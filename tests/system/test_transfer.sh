# shellcheck shell=bash
# sendfile, mappings of appending descriptors, growing files and special files.
# Variants: normal asan tsan

transfer() {
	up_two
	tool-transfer "$1" "$A" "$B"
}

test_sendfile_reads_and_writes_across_mounts() { transfer sendfile; }
test_sendfile_stops_at_the_end_of_a_file_that_another_mount_has_cut() { transfer sendfile-shrunk; }
test_size_and_bytes_agree_while_a_file_grows() { transfer sizes; }

test_an_appending_descriptor_can_be_mapped() {
	printf '6.9\n%s\n' "$(uname -r)" | sort -CV || skip "needs Linux 6.9"
	transfer mapped-append
}

test_special_files_keep_their_kind_and_number() {
	need_root
	up
	attach "$B" dev
	mknod "$A/zero" c 1 5
	mknod "$A/block" b 4095 1048575
	mkfifo "$A/fifo"
	perl -MIO::Socket::UNIX -e 'IO::Socket::UNIX->new(Local => $ARGV[0]) or die' "$A/socket"
	equal "$(stat -c '%F %t:%T' "$B"/* | paste -sd,)" \
		'block special file fff:fffff,fifo 0:0,socket 0:0,character special file 1:5'
	cmp -n 100 "$B/zero" /dev/zero
	echo through >"$B/fifo" &
	equal "$(<"$B/fifo")" through
}

test_a_mode_that_changed_with_the_size_binds_a_held_file() {
	need_root
	up_two
	echo one >"$A/file"
	exec 5<"$B/file"
	equal "$(cat <&5)" one
	echo two >>"$A/file"
	chmod 600 "$A/file"
	equal "$(cat <&5)" two
	fails_with denied nobody cat "$B/file"
	exec 5<&-
}
