# shellcheck shell=bash
#
# What every script starts with: messages, a private work directory and an
# unprivileged user.  Sourcing this file also loads the rest of the library.
#
# A script writes only under $FD_WORK and the checkout's build/ folder.  However
# it ends, every server under $FD_WORK is stopped and the directory is removed.
#
#   fd_init                      create $FD_WORK and arrange its removal
#   fd_as_user CMD...            run CMD as the user who owns the servers
#   fd_user_dir DIR...           create directories that this user can write to
#   fd_quietly LABEL CMD...      run CMD, showing its output only if it fails
#   fd_say TEXT, fd_die TEXT     report progress or failure on standard error
#   fd_usage                     print the calling script's opening comment
#
# Each of the other files here opens with its own functions.

set -euo pipefail

FD_ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
FD_JOBS=$(getconf _NPROCESSORS_ONLN)
FD_WORK=

fd_say() {
	printf '%s\n' "$*" >&2
}

fd_die() {
	fd_say "${0##*/}: error: $*"
	exit 1
}

fd_usage() {
	sed -n '2,/^$/s/^# \{0,1\}//p' "$0"
}

fd_is_root() {
	[[ $EUID -eq 0 ]]
}

fd_quietly() {
	local label=$1 output
	shift
	if ! output=$("$@" 2>&1); then
		fd_say "$output"
		fd_die "could not $label"
	fi
}

# The server refuses to run as root.  "nobody" owns no existing cluster, so
# nothing that we run can reach one's files.
fd_as_user() {
	if fd_is_root; then
		HOME=$FD_WORK/home USER=nobody LOGNAME=nobody \
			setpriv --reuid=nobody --regid="$(id -g nobody)" --clear-groups "$@"
	else
		HOME=$FD_WORK/home "$@"
	fi
}

# Also hands over whatever the directories already hold.
fd_user_dir() {
	mkdir -p "$@"
	if fd_is_root; then
		chown -hR nobody: "$@"
	fi
}

# Stop every server whose data directory is under $FD_WORK.  A stale pid file
# may name a stranger, so the process must also be working in that directory.
fd_stop_servers() {
	local pidfile pid tries
	while IFS= read -r -d '' pidfile; do
		read -r pid <"$pidfile" || continue
		fd_as_user test "/proc/$pid/cwd" -ef "${pidfile%/*}" || continue
		kill -QUIT "$pid" || continue
		kill -CONT "$pid" || continue
		for ((tries = 0; tries < 200; tries++)); do
			[[ -e $pidfile ]] || break
			sleep 0.05
		done
	done < <(find "$FD_WORK" -name postmaster.pid -print0) 2>/dev/null
}

fd_cleanup() {
	local status=$? job
	trap '' INT TERM HUP PIPE
	set +e
	for job in $(jobs -p); do
		kill "$job" 2>/dev/null
	done
	cd /
	fd_stop_servers
	# A test may have taken permissions away from its own files.
	rm -rf "$FD_WORK" 2>/dev/null || { chmod -R u+rwX "$FD_WORK" && rm -rf "$FD_WORK"; }
	exit "$status"
}

# Leaves the shell in $FD_WORK, because the unprivileged user may be unable to
# enter the caller's directory.  That one is kept in $FD_CALLER_DIR.
fd_init() {
	local name
	umask 022
	FD_CALLER_DIR=$PWD
	FD_WORK=$(mktemp -d "${TMPDIR:-/tmp}/fastdrop.XXXXXX")
	trap fd_cleanup EXIT
	trap 'exit 129' HUP
	trap 'exit 130' INT
	trap 'exit 141' PIPE
	trap 'exit 143' TERM
	chmod 755 "$FD_WORK"
	cd "$FD_WORK"
	FD_WORK=$(pwd -P)
	fd_user_dir "$FD_WORK/home" "$FD_WORK/tmp"
	chmod 700 "$FD_WORK/tmp"
	fd_as_user test -w "$FD_WORK/tmp" ||
		fd_die "user nobody cannot reach $FD_WORK; set TMPDIR to a directory that it can"
	export TMPDIR=$FD_WORK/tmp

	# The caller's libpq settings must not lead us to somebody's real server.
	for name in $(compgen -e PG); do
		[[ $name == PG_* ]] || unset "$name"
	done
	export LC_ALL=C
	unset LANGUAGE
}

# Print PATH as the caller meant it, whatever directory we are in by now.
fd_absolute() {
	case $1 in
	/*) printf '%s\n' "$1" ;;
	*) printf '%s\n' "${FD_CALLER_DIR:-$PWD}/$1" ;;
	esac
}

# shellcheck source=scripts/lib/packages.sh
. "$FD_ROOT/scripts/lib/packages.sh"
# shellcheck source=scripts/lib/server.sh
. "$FD_ROOT/scripts/lib/server.sh"
# shellcheck source=scripts/lib/cluster.sh
. "$FD_ROOT/scripts/lib/cluster.sh"
# shellcheck source=scripts/lib/source.sh
. "$FD_ROOT/scripts/lib/source.sh"
# shellcheck source=scripts/lib/release.sh
. "$FD_ROOT/scripts/lib/release.sh"
# shellcheck source=scripts/lib/testing.sh
. "$FD_ROOT/scripts/lib/testing.sh"
