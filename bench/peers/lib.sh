# shellcheck shell=bash
# Shared by the peer scripts. A peer script sets STORAGE and METADATA (the
# names of one storage daemon and of its metadata daemon), defines peer_up,
# and ends with: main "$@"
set -euo pipefail

ADDR=10.77.0.1 # exists only inside the peer's network namespace
# shellcheck disable=SC2034 # used by the peer scripts
TARGETS=(1 2 3 4)

die() { echo "${0##*/}: $*" >&2; exit 1; }
need() { local p; for p; do command -v "$p" >/dev/null || die "$p is not installed (make bench installs it)"; done; }
tuned() { [[ ${PEER_TUNING:-on} != off ]]; }
inside() { nsenter --net="$DIR/netns" "$@"; }
mounted() { findmnt --mountpoint "$1" >/dev/null; } # safe on a dead FUSE mount

# await SECONDS COMMAND...: repeat COMMAND until it succeeds.
await() {
  local end=$((SECONDS + $1)); shift
  until "$@" >>"$DIR/log/setup.log" 2>&1; do
    ((SECONDS < end)) || die "gave up waiting for: $* (logs: $DIR/log)"
    sleep 0.1
  done
}

# A pid file holds the pid and the start time, so a reused pid is never hit.
born() { sed 's/.*) //' "/proc/$1/stat" 2>/dev/null | awk '$1 != "Z" { print $20 }'; }
record() { echo "$2 $(born "$2")" >"$DIR/run/$1.pid"; }
pid_of() {
  local pid start
  [[ -f $DIR/run/$1.pid ]] && read -r pid start <"$DIR/run/$1.pid" &&
    [[ -n $start && $(born "$pid") == "$start" ]] && echo "$pid"
}
daemons() { local f; for f in "$DIR"/run/*.pid; do [[ ! -f $f ]] || basename "$f" .pid; done; }

# spawn NAME COMMAND...: run a foreground daemon in the namespace.
spawn() {
  local name=$1; shift
  printf '%s\0' "$@" >"$DIR/run/$name.cmd"
  setsid nsenter --net="$DIR/netns" "$@" </dev/null >>"$DIR/log/$name.out" 2>&1 &
  record "$name" $!
  disown
}
respawn() { local cmd; mapfile -d '' cmd <"$DIR/run/$1.cmd"; spawn "$1" "${cmd[@]}"; }
peer_restart() { respawn "$1"; }
peer_adopt() { :; } # records daemons that the peer forked by itself
peer_clean() { :; } # removes what the peer left outside DIR

# stop SIGNAL SECONDS NAME...: signal the daemons and wait for them to go.
stop() {
  local sig=$1 end=$((SECONDS + $2)) name pid; shift 2
  for name; do if pid=$(pid_of "$name"); then kill "-$sig" "$pid" 2>/dev/null || :; fi; done
  for name; do
    while pid_of "$name" >/dev/null; do ((SECONDS < end)) || return 1; sleep 0.1; done
  done
}

usable() { echo ok >"$DIR/a/.probe" && sync "$DIR/a/.probe" && [[ $(<"$DIR/b/.probe") == ok ]]; }

up() {
  local m
  [[ -z $(ls -A "$DIR") ]] || die "$DIR is not empty"
  mkdir "$DIR"/{a,b,run,log}
  touch "$DIR/netns"
  trap down EXIT
  cd "$DIR"
  unshare --net="$DIR/netns" ip link set lo up
  inside ip address add "$ADDR/32" dev lo
  peer_up
  await 60 mounted "$DIR/a"
  await 60 mounted "$DIR/b"
  await 60 usable
  rm "$DIR/a/.probe"
  if [[ -n ${PEER_READAHEAD_KB:-} ]]; then
    for m in a b; do echo "$PEER_READAHEAD_KB" >"/sys/class/bdi/$(mountpoint -d "$DIR/$m")/read_ahead_kb"; done
  fi
  trap - EXIT
}

down() {
  local m names
  [[ -d $DIR/run ]] || die "no peer was started in $DIR"
  for m in a b; do
    if mounted "$DIR/$m"; then timeout -s KILL 5 umount -c "$DIR/$m" || umount -clf "$DIR/$m" || :; fi
  done
  stop TERM 3 mount-a mount-b || :
  peer_adopt
  mapfile -t names < <(daemons)
  stop TERM 3 "${names[@]}" || stop KILL 30 "${names[@]}" || die "a daemon would not stop"
  rm -f "$DIR"/run/*.pid
  peer_clean
  if mounted "$DIR/netns"; then umount "$DIR/netns"; fi
}

status() {
  local name pid
  for name in $(daemons); do
    if pid=$(pid_of "$name"); then
      echo "$name $pid $(awk '/^VmRSS/ { print $2 }' "/proc/$pid/status") KiB"
    else
      echo "$name - 0 KiB"
    fi
  done
}

main() {
  local name usage="usage: ${0##*/} up|down|status DIR, or crash|restart DIR storage|metadata"
  (($# >= 2)) || die "$usage"
  ((EUID == 0)) || die "must run as root"
  if [[ $1 == up ]]; then mkdir -p "$2"; fi
  DIR=$(realpath -e "$2")
  case $1:${3:-} in
    up: | down: | status:) "$1"; return ;;
    crash:storage | restart:storage) name=$STORAGE ;;
    crash:metadata | restart:metadata) name=$METADATA ;;
    *) die "$usage" ;;
  esac
  cd "$DIR"
  if [[ $1 == crash ]]; then
    stop KILL 30 "$name"
  else
    ! pid_of "$name" >/dev/null || die "$name is running"
    peer_restart "$name"
  fi
}
