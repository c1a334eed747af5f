# shellcheck shell=bash
# The Debian packages that each job needs, and how the missing ones are installed.

say() { printf 'tessera set-up: %s\n' "$*" >&2; }
die() {
  say "$*"
  exit 1
}

# packages_for JOB prints the packages of one job.
packages_for() {
  case $1 in
    run)
      echo g++ make patch esbuild cmake ninja-build pkg-config libhwloc-dev libopenblas-pthread-dev \
        libsuitesparse-dev libmetis-dev libspdlog-dev libcli11-dev libcsv-dev nlohmann-json3-dev rapidjson-dev \
        zlib1g-dev libarchive-dev libmatio-dev
      ;;
    test) echo libgtest-dev libgmock-dev liblapacke-dev libeigen3-dev gfortran python3-scipy python3-pandas ;;
    wheel) echo python3-venv python3-pip python3-setuptools python3-wheel python3-pandas ;;
    bench) echo libceres-dev librsb-dev libeigen3-dev liblapacke-dev python3-scipy time jq ;;
    mpi) echo libopenmpi-dev openmpi-bin ;;
    namespaces) echo iproute2 jq hostname ;;
    lint) echo git jq clang-format clang-tidy-22 shellcheck libomp-22-dev flake8 mypy ;;
    # Debian's Node would conflict with one from elsewhere.
    node) command -v node >/dev/null && command -v npm >/dev/null || echo nodejs npm ;;
    browser) [[ -n ${CHROMIUM:-} ]] || command -v chromium >/dev/null || echo chromium ;;
    sanitizers) echo git jq clang-22 llvm-22 libclang-rt-22-dev ;;
    bundle) echo patchelf xz-utils ;;
    simulator) echo libboost-context-dev ;;
    *) die "unknown job '$1'" ;;
  esac
}

# install_packages JOB... installs what those jobs lack, and asks for root only if something is missing.
install_packages() {
  if ! command -v dpkg-query >/dev/null; then
    say "this is not a Debian system, so no packages are installed; docs/building.md lists the dependencies"
    return
  fi
  local job package installed missing=() as_root=()
  installed=$'\n'$(dpkg-query -W -f '${Package} ${db:Status-Status}\n')$'\n'
  for job in "$@"; do
    for package in $(packages_for "$job"); do
      [[ $installed == *$'\n'"$package installed"$'\n'* ]] || missing+=("$package")
    done
  done
  ((${#missing[@]} > 0)) || return 0

  local advice="ask an administrator to run: apt-get install ${missing[*]}"
  say "installing ${missing[*]} (about a minute)"
  if (($(id -u) != 0)); then
    as_root=(sudo)
    { sudo -n true || { [[ -t 0 ]] && sudo -v; }; } 2>/dev/null ||
      die "packages are missing and sudo is not available; $advice"
  fi
  as_root+=(env DEBIAN_FRONTEND=noninteractive)
  # An interrupted installation leaves packages unconfigured, and apt refuses to go on until they are.
  "${as_root[@]}" dpkg --configure -a >&2 || true
  # One unreachable third-party source fails the update but does not prevent the installation.
  "${as_root[@]}" apt-get -qq update >&2 || true
  "${as_root[@]}" apt-get -qq -y --no-install-recommends -o Dpkg::Use-Pty=0 install "${missing[@]}" >/dev/null ||
    die "the packages could not be installed; $advice"
}

# install_node_modules FOLDER installs what its lockfile lists, unless that is there.
install_node_modules() (
  cd "$1" || exit
  ! cmp -s package-lock.json node_modules/installed.json || exit 0
  say "installing the viewer's tools with npm"
  npm ci --ignore-scripts --no-audit --no-fund >&2 || die "npm could not install them"
  cp package-lock.json node_modules/installed.json
)
