# shellcheck shell=bash
# Everyday programs, run on one mount and checked on the other.

# both FUNCTION: runs it for each mount at once.
both() {
	"$1" "$A" &
	"$1" "$B"
	wait $!
}

# sources DIR: makes a small tree.
sources() {
	mkdir "$1"
	cp -R "$REPO"/src/{base,cli} "$1"
}

# ---- git ----

use_git() {
	export GIT_CONFIG_GLOBAL=$T/gitconfig GIT_CONFIG_NOSYSTEM=1
	git config --global user.name Test
	git config --global user.email test@example.org
	git config --global init.defaultBranch main
	git config --global gc.auto 0
}

test_git_continues_on_one_mount_what_it_began_on_the_other() {
	use_git
	up_two
	git init -q "$A/repo"
	sources src
	cp -R src "$A/repo"
	git -C "$A/repo" add .
	git -C "$A/repo" commit -qm first
	# This trusts the index, so inode numbers and times must be the same on both.
	git -C "$B/repo" diff-files --quiet

	git -C "$B/repo" switch -qc work
	git -C "$B/repo" mv src/base src/moved
	echo change >>"$A/repo/src/cli/main.c"
	git -C "$B/repo" commit -qam second
	equal "$(git -C "$A/repo" show --format= --name-only --diff-filter=M)" src/cli/main.c
	git -C "$A/repo" gc -q --prune=now
	git -C "$B/repo" switch -q main
	diff -r src "$A/repo/src"
	git -C "$B/repo" fsck --strict
}

push_commits() {
	local name=${1##*/} i
	git clone -q "$1/hub" "$1/$name"
	for i in {1..4}; do
		echo "$i" >"$1/$name/$name$i"
		git -C "$1/$name" add .
		git -C "$1/$name" commit -qm "$name$i"
		# Only a push that the other mount's has overtaken may fail.
		until git -C "$1/$name" push -q 2>"$name.said"; do
			matches "$(<"$name.said")" 'rejected'
			git -C "$1/$name" pull -q --rebase
		done
	done
}

test_git_loses_no_commit_that_both_mounts_push_at_once() {
	use_git
	up_two
	git init -q first
	git -C first commit -q --allow-empty -m first
	git clone -q --bare first "$A/hub"
	both push_commits
	equal "$(git -C "$B/hub" ls-tree --name-only main | xargs)" "$(echo {a,b}{1..4})"
	git -C "$A/hub" fsck --strict
}

# ---- SQLite ----

lite() { sqlite3 -bail -cmd '.timeout 60000' "$1/db" "${@:2}"; }

make_ledger() {
	equal "$(lite "$A" "PRAGMA journal_mode = $1")" "$1"
	lite "$A" 'CREATE TABLE total(n); INSERT INTO total VALUES (0); CREATE TABLE entries(n UNIQUE, data)'
}

# One connection makes 50 transactions. An update that was lost would repeat a number.
add_entries() {
	for _ in {1..50}; do
		echo "BEGIN IMMEDIATE; UPDATE total SET n = n + 1;
		      INSERT INTO entries SELECT n, randomblob(6000) FROM total; COMMIT;"
		echo '.shell sleep 0.005' # or the other writer would hardly get a turn
	done | lite "$1"
}

ledger_has() {
	equal "$(lite "$1" 'PRAGMA integrity_check; SELECT count(*), max(n) FROM entries' | xargs)" "ok $2|$2"
}

test_sqlite_takes_writers_on_both_mounts_at_once() {
	up_two
	make_ledger delete
	both add_entries
	ledger_has "$A" 100
	ledger_has "$B" 100
}

# Its index is memory that the connections share, which two mounts cannot.
test_sqlite_with_a_write_ahead_log_works_on_one_mount_at_a_time() {
	local dir count=0
	up_two
	make_ledger wal
	for dir in "$A" "$B"; do
		add_entries "$dir" &
		add_entries "$dir"
		wait $!
		count=$((count + 100))
		ledger_has "$A" "$count"
		ledger_has "$B" "$count"
	done
}

# ---- rsync ----

changes() { rsync -aHAX --sparse --delete --modify-window=-1 --itemize-changes "$@"; }

test_a_second_pass_of_rsync_sends_nothing() {
	need_root
	up_two
	# Not every disk has ACLs and attributes.
	mkdir tree
	mount -t tmpfs tree tree
	sources tree/src
	noise tree/large 5M
	mark tree/sparse $((50 * MIB)) end
	ln tree/large tree/src/link
	ln -s src/link tree/symlink
	mkfifo tree/fifo
	mknod tree/null c 1 3
	chown -h 1234:5678 tree/sparse tree/symlink
	chmod 6755 tree/sparse
	setfattr -n trusted.origin -v somewhere tree/large tree/src
	setfacl -m u:1234:rw tree/large
	setfacl -m d:g:5678:rx tree/src

	matches "$(changes tree/ "$A/tree")" '[>h]f\++ large'
	equal "$(changes tree/ "$B/tree")" ''
	equal "$(changes --checksum --dry-run "$B/tree/" tree)" ''

	mark tree/large 3000000 changed
	rm -r tree/src/base
	matches "$(changes --no-whole-file tree/ "$B/tree")" 'deleting +src/base/'
	equal "$(changes --checksum tree/ "$A/tree")" ''
	umount tree
}
