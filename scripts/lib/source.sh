# shellcheck shell=bash
#
# Builds an assert-enabled server from source and keeps it between runs.
#
# The source comes from the machine's own Debian mirror, through a private
# source list and index, so the machine's apt configuration is only read.
#
#   fd_cache_dir                 print where downloads and builds are kept
#   fd_fetch_source MAJOR        set FD_SERVER_SOURCE to an unpacked release,
#                                or exit with status 3 if Debian offers none
#   fd_build_server SOURCE       set FD_SERVER_BUILD to a built, installed tree
#   fd_use_build TREE            set PG_CONFIG and FD_SERVER_SOURCE from such a tree
#
# FASTDROP_CACHE   the cache (default: /var/cache/pg_fastdrop for root, whose
#                  home the server's user cannot enter; otherwise under ~/.cache)

fd_cache_dir() {
	if [[ -n ${FASTDROP_CACHE:-} ]]; then
		fd_absolute "$FASTDROP_CACHE"
	elif fd_is_root; then
		echo /var/cache/pg_fastdrop
	else
		echo "${XDG_CACHE_HOME:-$HOME/.cache}/pg_fastdrop"
	fi
}

# Print a deb-src line for each Debian archive that the machine uses, or with
# an argument, for that suite of its main archive.
fd_source_list() {
	# shellcheck disable=SC2016 # apt expands these
	apt-get indextargets --format '$(LABEL) $(REPO_URI) $(RELEASE)' \
		'Origin: Debian' 'Identifier: Packages' |
		awk -v suite="${1:-}" '
			suite == "" { print "deb-src", $(NF - 1), $NF, "main" }
			suite != "" && $1 == "Debian" && NF == 3 { print "deb-src", $2, suite, "main" }' |
		sort -u
}

# fd_download_source PACKAGE SUITE: leave its upstream tarball in $FD_WORK/apt.
fd_download_source() (
	local dir=$FD_WORK/apt version
	local options=(-o "Dir::Etc::SourceList=$dir/sources.list" -o Dir::Etc::SourceParts=/dev/null
		-o "Dir::State::Lists=$dir/lists" -o "Dir::Cache=$dir/cache" -o Acquire::Retries=3)
	mkdir -p "$dir/lists/partial" "$dir/cache" && cd "$dir" || exit
	fd_source_list "$2" >sources.list
	[[ -s sources.list ]] || fd_die "this machine uses no Debian mirror; name a source folder"
	TMPDIR=/tmp apt-get -qq "${options[@]}" update >&2 || true

	# A mirror may list a version whose files it does not have yet.
	for version in $(apt-cache "${options[@]}" showsrc --only-source "$1" 2>/dev/null |
		sed -n 's/^Version: //p' | sort -urV); do
		if apt-get -qq "${options[@]}" source --download-only --only-source "$1=$version" \
			>/dev/null 2>&1; then
			exit 0
		fi
		fd_say "could not download $1 $version"
		rm -f ./*.orig.tar.*
	done
	exit 1
)

fd_fetch_source() {
	local package=postgresql-$1
	FD_SERVER_SOURCE=$(fd_cache_dir)/source-$1
	[[ ! -d $FD_SERVER_SOURCE ]] || return 0
	command -v apt-get >/dev/null || fd_die "this is not a Debian machine; name a source folder"
	fd_need_command bzip2 bzip2
	[[ -n $(fd_source_list) ]] || fd_update_index

	fd_say "downloading the source of PostgreSQL $1"
	# A version that has not been released is in experimental.
	if ! { fd_download_source "$package" "" || fd_download_source "$package" sid ||
		fd_download_source "$package" stable || fd_download_source "$package" experimental; }; then
		fd_say "${0##*/}: the source of $package cannot be downloaded from Debian's archive"
		exit 3
	fi

	# The folder gets its name only once it is complete.
	rm -rf "$FD_SERVER_SOURCE.part"
	mkdir -p "$FD_SERVER_SOURCE.part"
	rm -f "$FD_WORK"/apt/*.asc
	tar -xf "$FD_WORK/apt/$package"_*.orig.tar.* -C "$FD_SERVER_SOURCE.part" \
		--strip-components=1 --no-same-owner
	mv "$FD_SERVER_SOURCE.part" "$FD_SERVER_SOURCE"
}

fd_compile_server() (
	local options=(--prefix="$FD_SERVER_BUILD/install" --enable-cassert --enable-debug
		--enable-tap-tests --without-icu --without-readline CFLAGS="-O1 -g1")
	if grep -q enable-injection-points "$1/configure"; then
		options+=(--enable-injection-points)
	fi
	cd "$FD_SERVER_BUILD" &&
		"$1/configure" --quiet "${options[@]}" &&
		make -s -j"$FD_JOBS" world-bin &&
		make -s install-world-bin &&
		make -s -C src/test/regress all &&
		make -s -C src/test/isolation install &&
		make -s -C src/test/perl install
)

# A source folder is built once: remove its build from the cache after editing it.
fd_build_server() {
	local key
	[[ -x $1/configure ]] || fd_die "$1 is not a PostgreSQL source folder"
	key=$({ echo "$1" && cat "$1/configure"; } | cksum)
	FD_SERVER_BUILD=$(fd_cache_dir)/assert-${key%% *}
	[[ ! -f $FD_SERVER_BUILD/complete ]] || return 0

	if command -v apt-get >/dev/null; then
		fd_need_packages gcc libc6-dev make bison flex zlib1g-dev libipc-run-perl
	fi
	fd_say "building an assert-enabled server in $FD_SERVER_BUILD, which takes a few minutes"
	rm -rf "$FD_SERVER_BUILD"
	mkdir -p "$FD_SERVER_BUILD"
	COPT='' fd_quietly "build the server" fd_compile_server "$1"
	touch "$FD_SERVER_BUILD/complete"
}

fd_use_build() {
	local makefile=$1/src/Makefile.global prefix
	[[ -f $makefile ]] || fd_die "$1 is not a configured PostgreSQL build tree"
	FD_SERVER_BUILD=$1
	FD_SERVER_SOURCE=$(sed -n 's/^abs_top_srcdir = //p' "$makefile" | tail -n 1)
	prefix=$(sed -n 's/^prefix := //p' "$makefile")
	PG_CONFIG=$prefix/bin/pg_config
	[[ -x $PG_CONFIG ]] || fd_die "$1 has not been installed; run \"make install-world-bin\" there"
}
