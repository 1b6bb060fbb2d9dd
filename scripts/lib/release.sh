# shellcheck shell=bash
#
# The last release, taken from the checkout's history, for the tests of upgrades.
#
#   fd_git ARGS...           git, which also trusts a checkout of another user's
#   fd_why_no_release        print why it cannot be had for this server, if so
#   fd_unpack_release DIR    put its source in DIR
#   fd_install_release DIR.. build these folders of it into the stage

FD_RELEASE=1.0
FD_RELEASE_COMMIT=4bfd998dafeeac74e34de59db587ced991de9b36
FD_RELEASE_NEWEST_MAJOR=18

# git takes this setting only from a file, when it clones.
fd_git() {
	printf '[safe]\n\tdirectory = *\n' >"$FD_WORK/gitconfig"
	GIT_CONFIG_GLOBAL=$FD_WORK/gitconfig git -c advice.detachedHead=false "$@"
}

fd_why_no_release() {
	if ((FD_MAJOR > FD_RELEASE_NEWEST_MAJOR)); then
		echo "release $FD_RELEASE does not support PostgreSQL $FD_MAJOR"
	elif ! fd_git -C "$FD_ROOT" cat-file -e "$FD_RELEASE_COMMIT" 2>/dev/null; then
		echo "release $FD_RELEASE comes from git history, and this copy of the source lacks it"
	fi
}

fd_unpack_release() {
	mkdir -p "$1"
	fd_git -C "$FD_ROOT" archive "$FD_RELEASE_COMMIT" | tar -x -C "$1"
}

# Its objects are kept beside those of the checkout.
fd_install_release() {
	fd_prepare_build
	local dir FD_BUILD=$FD_BUILD-$FD_RELEASE
	mkdir -p "$FD_BUILD"
	(
		flock 9
		[[ -f $FD_BUILD/unpacked ]] || fd_unpack_release "$FD_BUILD"
		touch "$FD_BUILD/unpacked"
	) 9>"$FD_BUILD/lock"
	for dir; do
		{ fd_make -C "$dir" all && fd_make -C "$dir" install DESTDIR="$FD_STAGE"; } ||
			fd_die "could not build release $FD_RELEASE"
	done
}
