# shellcheck shell=bash
#
# Installs missing Debian packages, or prints the command that would.
#
# An existing PostgreSQL installation is never upgraded or restarted, and a new
# one gets no system cluster.
#
#   fd_need_packages NAME[=VERSION]...   install those that are missing
#   fd_need_command COMMAND PACKAGE      install PACKAGE unless COMMAND exists

# Prints nothing unless the package is installed.
fd_package_version() {
	dpkg-query -W -f '${db:Status-Status} ${Version}\n' "$1" 2>/dev/null |
		sed -n '1s/^installed //p' || true
}

fd_apt() {
	local command=(env DEBIAN_FRONTEND=noninteractive apt-get -q -o DPkg::Lock::Timeout=300 "$@")
	if fd_is_root; then
		TMPDIR=/tmp "${command[@]}"
	else
		sudo -n "${command[@]}"
	fi
}

fd_can_install() {
	fd_is_root || sudo -n apt-get --version >/dev/null 2>&1
}

fd_update_index() {
	if [[ -z ${FD_INDEX_UPDATED:-} ]] && fd_can_install; then
		fd_apt update >/dev/null || fd_say "could not update the package index; using the old one"
		FD_INDEX_UPDATED=yes
	fi
}

# Prints the versions of a package that the index lists, newest first.
fd_listed_versions() {
	apt-cache madison "$1" | awk -F ' *[|] *' '!seen[$2]++ { print $2 }' | sort -rV
}

# Returns failure if apt does, so that the caller can try another version.
fd_try_packages() {
	local package missing=() upgraded output
	command -v apt-get >/dev/null ||
		fd_die "install your system's equivalent of these Debian packages: $*"
	for package; do
		[[ -n $(fd_package_version "${package%%=*}") ]] || missing+=("$package")
	done
	((${#missing[@]} > 0)) || return 0

	local install=(install -y --no-install-recommends --no-remove "${missing[@]}")
	fd_can_install || fd_die "packages are missing; install them with:
  sudo apt-get update && sudo apt-get ${install[*]}"
	fd_update_index

	# apt shows the old version in brackets after a package that it would replace.
	upgraded=$(apt-get -s "${install[@]}" 2>/dev/null |
		awk '$1 == "Inst" && $2 ~ /^postgresql/ && $3 ~ /^\[/ { printf " %s", $2 }') || true
	if [[ -n $upgraded ]]; then
		fd_say "installing ${missing[*]} would upgrade$upgraded, which is left to you:
  sudo apt-get ${install[*]}"
		return 1
	fi

	fd_say "installing ${missing[*]}"
	output=$(fd_apt "${install[@]}" 2>&1) || {
		tail -n 15 <<<"$output" >&2
		return 1
	}
}

fd_need_packages() {
	fd_try_packages "$@" || fd_die "could not install $*"
}

fd_need_command() {
	command -v "$1" >/dev/null || fd_need_packages "$2"
}

# Install the headers that match the installed server of major version $1.
fd_install_headers() {
	local version client=()
	version=$(fd_package_version "postgresql-$1")
	# libpq-dev wants exactly its own libpq5, which may be of a later major version.
	if [[ -n $(fd_package_version libpq5) ]]; then
		client=("libpq-dev=$(fd_package_version libpq5)")
	fi
	fd_need_packages "postgresql-server-dev-$1${version:+=$version}" "${client[@]}"
}

# Install the distribution's server and its headers, without a system cluster.
fd_install_server() {
	local major version optout=/etc/postgresql-common/createcluster.d/pg_fastdrop.conf
	local as_root=() installed=
	command -v apt-get >/dev/null ||
		fd_die "no PostgreSQL server found; install one with its headers and set PG_CONFIG"
	fd_update_index
	major=${1:-$(apt-cache depends postgresql 2>/dev/null |
		sed -n 's/.*Depends: postgresql-\([0-9]*\)$/\1/p' || true)}
	fd_can_install || fd_die "no PostgreSQL server found; install one with:
  sudo apt-get update && sudo apt-get install -y postgresql${major:+-$major} postgresql-server-dev-${major:-all} gcc make libipc-run-perl"
	[[ -n $major ]] || fd_die "the package index lists no PostgreSQL server"

	fd_is_root || as_root=(sudo -n)
	"${as_root[@]}" mkdir -p "${optout%/*}"
	echo 'create_main_cluster = false' | "${as_root[@]}" tee "$optout" >/dev/null
	# A mirror may list a version whose files it does not have yet.
	for version in $(fd_listed_versions "postgresql-$major"); do
		if fd_try_packages {"postgresql-$major","postgresql-client-$major"}"=$version" \
			"postgresql-server-dev-$major=$version" ||
			fd_try_packages {"postgresql-$major","postgresql-client-$major",libpq5,libpq-dev}"=$version" \
				"postgresql-server-dev-$major=$version"; then
			installed=yes
			break
		fi
	done
	"${as_root[@]}" rm -f "$optout"
	[[ -n $installed ]] || fd_die "could not install PostgreSQL $major"
}
