# shellcheck shell=bash
#
# Finds a server, builds the extension for it and stages the two together.
#
# The installation that PG_CONFIG names is only read.  PostgreSQL locates its
# files relative to its own executable, so a copy of the programs beside a tree
# of symbolic links is a private installation that we can add files to.
#
#   fd_setup            all of the steps below, after fd_init
#   fd_find_server      set PG_CONFIG and FD_MAJOR, installing what is missing
#   fd_stage_server     create $FD_STAGE and put its programs, $FD_BIN, first on PATH
#   fd_stage_installed  add the pg_fastdrop that is installed in the server to the stage
#   fd_install [DIR]    build the checkout, or its folder DIR, into the stage
#   fd_make ARGS...     run make in the build folder
#
# FASTDROP_BUILD_DIR   where objects are kept between runs (default: build/)
# FASTDROP_RUNTIME     a library that the staged server loads before any other
# COPT                 extra compiler flags, as for any PGXS build

FD_MAJORS=(15 16 17 18 19)

fd_config() {
	"$PG_CONFIG" "--$1"
}

fd_major_of() {
	"$1" --version | sed 's/^PostgreSQL \([0-9]*\).*/\1/'
}

fd_is_supported() {
	[[ " ${FD_MAJORS[*]} " == *" $1 "* ]]
}

# Print the pg_config of the first supported server: PATH's, then the newest.
fd_installed_server() {
	local candidate
	{
		command -v pg_config || true
		printf '%s\n' /usr/{lib/postgresql/,pgsql-}*/bin/pg_config | sort -rV
	} | while IFS= read -r candidate; do
		if fd_is_supported "$(fd_major_of "$candidate")" && [[ -x $("$candidate" --bindir)/postgres ]]; then
			echo "$candidate"
		fi
	done 2>/dev/null | sed -n 1p
}

fd_find_server() {
	local bindir compiler
	if [[ -z ${PG_CONFIG:-} ]]; then
		[[ -n $(fd_installed_server) ]] || fd_install_server
		PG_CONFIG=$(fd_installed_server)
		[[ -n $PG_CONFIG ]] || fd_die "no supported server (${FD_MAJORS[*]}) found; set PG_CONFIG"
	elif [[ $PG_CONFIG == */* ]]; then
		PG_CONFIG=$(fd_absolute "$PG_CONFIG")
	fi
	bindir=$(fd_config bindir) || fd_die "cannot run PG_CONFIG, \"$PG_CONFIG\""
	# Debian's /usr/bin/pg_config is a wrapper whose choice can change.
	export PG_CONFIG=$bindir/pg_config
	FD_MAJOR=$(fd_major_of "$PG_CONFIG")
	fd_is_supported "$FD_MAJOR" ||
		fd_die "$PG_CONFIG is PostgreSQL $FD_MAJOR, but the supported versions are ${FD_MAJORS[*]}"

	if [[ $bindir == /usr/lib/postgresql/* ]]; then
		[[ -x $bindir/postgres ]] || fd_install_server "$FD_MAJOR"
		fd_install_headers "$FD_MAJOR"
	fi
	[[ -x $bindir/postgres ]] || fd_die "$bindir holds no server"
	[[ -f $(fd_config includedir-server)/postgres.h ]] ||
		fd_die "the server headers of $PG_CONFIG are not installed"

	fd_need_command make make
	# A conda environment keeps the compiler that built the server beside it.
	FD_BUILD_PATH=$bindir:$PATH
	read -r compiler _ < <(fd_config cc)
	if [[ $compiler == gcc || $compiler == cc ]]; then
		fd_need_command "$compiler" gcc
		[[ -f /usr/include/stdio.h ]] || fd_need_packages libc6-dev
	fi
	PATH=$FD_BUILD_PATH command -v "$compiler" >/dev/null ||
		fd_die "this server was built with $compiler, which is not installed"
}

# conda builds with a long dummy prefix and overwrites it on installation, which
# defeats the server's own relocation.  Do as conda does, in our copies: the
# padding that it left after each path has room for the stage's.
fd_relocate_conda() {
	local dir
	for dir in "$(fd_config pkglibdir)" "$(fd_config sharedir)"; do
		OLD=$dir STAGE=$FD_STAGE perl -0777 -pi -e '
			my $padding = "\0" x length $ENV{STAGE};
			s/\Q$ENV{OLD}\E$padding\0/$ENV{STAGE}$ENV{OLD}\0/g' "$FD_BIN"/{postgres,pg_config}
	done
}

fd_is_relocated() {
	[[ $("$FD_BIN/pg_config" --pkglibdir) == "$FD_STAGE"/* ]]
}

fd_stage_server() {
	local bindir dir program
	bindir=$(fd_config bindir)
	fd_as_user test -x "$bindir/postgres" ||
		fd_die "$bindir is closed to the unprivileged user that runs the server"
	FD_STAGE=$(mktemp -d "$FD_WORK/stage.XXX")
	FD_BIN=$FD_STAGE$bindir
	chmod 755 "$FD_STAGE"

	mkdir -p "$FD_BIN"
	for program in "$bindir"/{postgres,initdb,psql,pgbench,pg_*,*db,createuser,dropuser}; do
		[[ ! -f $program || $program == */pg_fastdrop ]] || cp -f "$program" "$FD_BIN"
	done
	for dir in "$(fd_config pkglibdir)" "$(fd_config sharedir)"; do
		mkdir -p "$FD_STAGE$dir"
		cp -Rsn --no-preserve=mode "$dir/." "$FD_STAGE$dir"
	done
	# An installed release must not stand in for a file that we fail to install.
	find "$FD_STAGE" -type l \( -name 'pg_fastdrop*' -o -name 'fastdrop_test*' \) -delete
	fd_is_relocated || fd_relocate_conda
	fd_is_relocated || fd_die "the server in $bindir cannot run from a copy"
	if [[ -n ${FASTDROP_RUNTIME:-} ]]; then
		patchelf --add-needed "$FASTDROP_RUNTIME" "$FD_BIN/postgres"
	fi
	export PATH=$FD_BIN:$PATH
}

fd_stage_installed() {
	local share
	share=$(fd_config sharedir)/extension
	[[ -f $share/pg_fastdrop.control ]] || fd_die "pg_fastdrop is not installed for $PG_CONFIG"
	cp --parents --target-directory="$FD_STAGE" "$(fd_config bindir)/pg_fastdrop" \
		"$(fd_config pkglibdir)/pg_fastdrop.so" "$share"/pg_fastdrop*
}

# Keep objects apart for each server and set of flags.  The folder holds links
# to the sources, since a VPATH build would pick up objects left by plain "make".
fd_prepare_build() {
	local parent=${FASTDROP_BUILD_DIR:-$FD_ROOT/build} key
	parent=$(fd_absolute "$parent")
	{ mkdir -p "$parent" 2>/dev/null && [[ -w $parent ]]; } || parent=$FD_WORK/build
	key=$({ "$PG_CONFIG" && echo "$FD_ROOT $EUID ${COPT:-}"; } | cksum)
	FD_BUILD=$parent/$FD_MAJOR-${key%% *}
	mkdir -p "$FD_BUILD"
	(
		flock 9
		find "$FD_BUILD" -xtype l -delete
		find "$FD_ROOT"/{Makefile,*.control,src,sql,cli,test/module} -type f \
			! -name '*.o' ! -name '*.so' ! -name '*.bc' ! -name pg_fastdrop 2>/dev/null |
			while IFS= read -r source; do
				link=$FD_BUILD${source#"$FD_ROOT"}
				[[ ! -L $link ]] || continue
				mkdir -p "${link%/*}"
				ln -sf "$source" "$link"
			done || true
	) 9>"$FD_BUILD/lock"
}

fd_make() {
	PATH=$FD_BUILD_PATH flock "$FD_BUILD/lock" \
		make -s -j"$FD_JOBS" -C "$FD_BUILD" PG_CONFIG="$PG_CONFIG" with_llvm=no "$@" >&2
}

fd_install() {
	local dir=${1:-.}
	fd_prepare_build
	{ fd_make -C "$dir" all && fd_make -C "$dir" install DESTDIR="$FD_STAGE"; } ||
		fd_die "could not build $FD_ROOT/$dir"
}

fd_setup() {
	fd_find_server
	fd_say "building for $(fd_config version)"
	fd_stage_server
	fd_install .
}
