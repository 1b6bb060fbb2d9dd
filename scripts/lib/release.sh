# shellcheck shell=bash
#
# The earlier releases, taken from the checkout's history, for the tests of upgrades.
#
#   fd_git ARGS...                     git, which also trusts a checkout of another user's
#   fd_why_no_release RELEASE          print why it cannot be had for this server, if so
#   fd_unpack_release RELEASE DIR      put its source in DIR
#   fd_install_release RELEASE DIR...  build these folders of it into the stage

# shellcheck disable=SC2034 # the scripts read it
FD_RELEASES=(1.0 1.1)
declare -A FD_RELEASE_COMMIT=(
	[1.0]=4bfd998dafeeac74e34de59db587ced991de9b36
	[1.1]=28b20f33ec8c3a6675518b7985c7940c97054f91
)
declare -A FD_RELEASE_NEWEST_MAJOR=([1.0]=18 [1.1]=19)

# git takes this setting only from a file, when it clones.
fd_git() {
	printf '[safe]\n\tdirectory = *\n' >"$FD_WORK/gitconfig"
	GIT_CONFIG_GLOBAL=$FD_WORK/gitconfig git -c advice.detachedHead=false "$@"
}

fd_why_no_release() {
	if ((FD_MAJOR > ${FD_RELEASE_NEWEST_MAJOR[$1]})); then
		echo "release $1 does not support PostgreSQL $FD_MAJOR"
	elif ! fd_git -C "$FD_ROOT" cat-file -e "${FD_RELEASE_COMMIT[$1]}" 2>/dev/null; then
		echo "release $1 comes from git history, and this copy of the source lacks it"
	fi
}

fd_unpack_release() {
	mkdir -p "$2"
	fd_git -C "$FD_ROOT" archive "${FD_RELEASE_COMMIT[$1]}" | tar -x -C "$2"
}

# Its objects are kept beside those of the checkout.
fd_install_release() {
	fd_prepare_build
	local dir release=$1 FD_BUILD=$FD_BUILD-$1
	shift
	mkdir -p "$FD_BUILD"
	(
		flock 9
		[[ -f $FD_BUILD/unpacked ]] || fd_unpack_release "$release" "$FD_BUILD"
		touch "$FD_BUILD/unpacked"
	) 9>"$FD_BUILD/lock"
	for dir; do
		{ fd_make -C "$dir" all && fd_make -C "$dir" install DESTDIR="$FD_STAGE"; } ||
			fd_die "could not build release $release"
	done
}
