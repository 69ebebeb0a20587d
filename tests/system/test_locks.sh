# shellcheck shell=bash
# Waiting for flock, POSIX and OFD locks across mounts.
# Variants: normal asan tsan

locking() {
	up_two
	tool-locking "$1" "$A" "$B"
}

test_waiters_are_served_in_the_order_in_which_they_came() { locking order; }
test_overlapping_readers_neither_starve_a_writer_nor_deadlock() { locking starve; }
test_a_ring_of_waiters_across_mounts_gets_edeadlk() { locking deadlock; }

test_a_lock_whose_release_is_on_its_way_closes_no_ring() {
	up_two
	tool-locking false-ring "$A" "$B" 3< <(client_pid "$B")
}

test_a_signal_ends_a_wait_and_leaves_no_claim() { locking interrupt; }
