# shellcheck shell=bash
#
# Runs the server's test drivers and adds up their verdicts.
#
# A test counts as passed only if its driver says so, and a driver that fails
# counts as a failure even if every test passed.
#
#   fd_run_driver OUT COUNT PROGRAM ARGS...   pg_regress or its twin, on COUNT tests
#   fd_run_tap PG_REGRESS MODULES TEST...     prove, in the current directory
#   fd_enter_tests                            install test/module, and enter a copy of test/ with docs/ in it
#   fd_run_own_tap TEST...                    prove, on files of that copy
#   fd_finish_cluster NAME LOG                stop a cluster and save its log
#   fd_conclude NAME DIR                      keep DIR's logs if need be; print the totals

FD_PASSED=0 FD_FAILED=0 FD_SKIPPED=0
FD_PROVE_OPTIONS=(--jobs "$((FD_JOBS + 1))")

# fd_tally TOTAL PASSED STATUS
fd_tally() {
	local bad=$(($1 - $2))
	((bad > 0 || $3 == 0)) || bad=1
	FD_PASSED=$((FD_PASSED + $2)) FD_FAILED=$((FD_FAILED + bad))
}

fd_run_driver() {
	local out=$1 count=$2 status=0
	fd_user_dir "$out"
	fd_as_user "$3" --bindir="$FD_BIN" --outputdir="$out" "${@:4}" 2>&1 |
		tee "$out.log" || status=$?
	[[ ! -s $out/regression.diffs ]] || head -n 100 "$out/regression.diffs"
	fd_tally "$count" "$(grep -Ec '^ok |\.\.\. ok ' "$out.log")" "$status"
}

fd_run_tap() {
	local driver=$1 modules=$2 status=0 skips
	shift 2
	fd_need_command prove perl
	perl -MIPC::Run -e 1 2>/dev/null || fd_need_packages libipc-run-perl

	# Version 15 reads TESTDIR; later ones read the two variables after it.
	fd_as_user env TESTDIR="$PWD" TESTDATADIR="$PWD/tmp_check" TESTLOGDIR="$PWD/tmp_check/log" \
		PG_REGRESS="$driver" top_builddir="$PWD" \
		prove -I "$modules" -I "$PWD/lib" -I "$PWD" --timer "${FD_PROVE_OPTIONS[@]}" "$@" 2>&1 |
		tee tap.log || status=$?
	skips=$(grep -Ec '(^|\.\. )skipped: ' tap.log) || true
	FD_SKIPPED=$((FD_SKIPPED + skips))
	fd_tally $(($# - skips)) "$(grep -Ec '(^|\.\. )ok +[0-9.]+ m?s' tap.log)" "$status"
}

fd_drivers_dir() {
	echo "$(dirname "$(fd_config pgxs)")/../test"
}

# The unprivileged user may be unable to read the checkout.
fd_enter_tests() {
	fd_install test/module
	cp -R "$FD_ROOT/test" "$FD_WORK/test"
	cp -R "$FD_ROOT/docs" "$FD_WORK/test/docs"
	fd_user_dir "$FD_WORK/test"
	cd "$FD_WORK/test" || exit
}

# Some builds of the server lack the TAP modules.  Those of 15 drive 16 to 18.
fd_tap_modules() {
	local dir
	for dir in "$(fd_drivers_dir)/perl" /usr/lib/postgresql/*/lib/pgxs/src/test/perl; do
		if [[ -f $dir/PostgreSQL/Test/Cluster.pm ]]; then
			echo "$dir"
			return
		fi
	done
}

fd_run_own_tap() {
	[[ -n $(fd_tap_modules) ]] || fd_install_server
	# Nodes start as copies of this cluster.
	local -x INITDB_TEMPLATE=$FD_WORK/tmp/template-$FD_MAJOR
	[[ -d $INITDB_TEMPLATE ]] || fd_quietly "create a cluster" \
		fd_as_user "$FD_BIN/initdb" --pgdata="$INITDB_TEMPLATE" --auth=trust --no-sync
	fd_run_tap "$(fd_drivers_dir)/regress/pg_regress" "$(fd_tap_modules)" "$@"
}

# A background process can crash, or the shutdown checkpoint fail, unseen by any test.
fd_finish_cluster() {
	local status=0
	fd_cluster_stop "$1" || status=$?
	cp "$(fd_cluster_dir "$1")/server.log" "$2"
	if grep -E '^TRAP: | PANIC: | was terminated by signal ' "$2"; then
		status=1
	fi
	fd_tally 0 0 "$status"
	unset PGHOST PGPORT PGUSER
}

fd_keep_logs() {
	local dir
	dir=$(fd_absolute "${FASTDROP_LOG_DIR:-$FD_ROOT/build/failed}")/$1
	if ! { rm -rf "$dir" && mkdir -p "$dir"; } 2>/dev/null; then
		dir=$(mktemp -d "${FD_WORK%/*}/fastdrop-logs.XXXXXX")
	fi
	(cd "$2" && find . -name '*_data' -prune -o -type f \
		\( -name '*.log' -o -name '*.diffs' -o -name 'regress_log_*' -o -path '*/results/*' \) \
		-exec cp --parents --target-directory="$dir" {} +) || true
	echo "logs and results are in $dir"
}

fd_conclude() {
	((FD_FAILED == 0)) || fd_keep_logs "$@"
	((FD_SKIPPED == 0)) || echo "$FD_SKIPPED skipped"
	echo "$FD_PASSED passed, $FD_FAILED failed"
	((FD_FAILED == 0 && FD_PASSED + FD_SKIPPED > 0))
}
