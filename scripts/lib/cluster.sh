# shellcheck shell=bash
#
# Throwaway clusters of the staged server, known by name.
#
# Each lives in $FD_WORK/clusters/NAME (data/, server.log and its socket) and
# listens on no network address.  Only its owner can enter that directory, which
# is what makes trust authentication safe.  The superuser is "postgres".
#
#   fd_cluster_create NAME [LINE...]     initdb, and add lines to postgresql.conf
#   fd_cluster_configure NAME LINE...    add more; the last value of a setting wins
#   fd_cluster_start NAME                start it, and point PGHOST at it
#   fd_cluster_stop NAME [MODE]          MODE is pg_ctl's; "immediate" is a crash
#   fd_cluster_remove NAME               delete a stopped cluster
#   fd_cluster_dir NAME                  print its directory
#   fd_sql ARGS...                       psql with bare output, stopping at an error

fd_cluster_dir() {
	echo "$FD_WORK/clusters/$1"
}

fd_cluster_configure() {
	printf '%s\n' "${@:2}" >>"$(fd_cluster_dir "$1")/data/postgresql.conf"
}

fd_cluster_create() {
	local dir
	dir=$(fd_cluster_dir "$1")
	fd_user_dir "$dir"
	chmod 700 "$dir"
	fd_quietly "create cluster $1" fd_as_user "$FD_BIN/initdb" --pgdata="$dir/data" \
		--username=postgres --auth=trust --encoding=UTF8 --no-locale --no-sync
	fd_cluster_configure "$1" "listen_addresses = ''" "port = 5432" \
		"unix_socket_directories = '$dir'" "${@:2}"
}

fd_cluster_start() {
	local dir
	dir=$(fd_cluster_dir "$1")
	if ! fd_as_user "$FD_BIN/pg_ctl" start --silent --timeout=600 \
		--pgdata="$dir/data" --log="$dir/server.log"; then
		tail -n 20 "$dir/server.log" >&2
		fd_die "could not start cluster $1"
	fi
	export PGHOST=$dir PGPORT=5432 PGUSER=postgres
}

fd_cluster_stop() {
	fd_as_user "$FD_BIN/pg_ctl" stop --silent --timeout=600 \
		--pgdata="$(fd_cluster_dir "$1")/data" --mode="${2:-fast}"
}

fd_cluster_remove() {
	rm -rf "$(fd_cluster_dir "$1")"
}

fd_sql() {
	"$FD_BIN/psql" --no-psqlrc --quiet --no-align --tuples-only --set=ON_ERROR_STOP=1 "$@"
}
