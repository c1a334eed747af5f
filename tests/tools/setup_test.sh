#!/usr/bin/env bash
# The set-up scripts, against a stand-in for StarPU's source and for the package tools.
set -euo pipefail
lib=$(dirname "$(realpath "$0")")/../../tools/lib
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

expect() {
  grep -qF -- "$1" output && return
  echo "expected '$1' in:" && cat output && exit 1
}
program() { printf '#!/bin/sh\n%s\n' "$2" >"$1" && chmod +x "$1"; }
in_set_up() { bash -c 'source "$0/packages.sh"; source "$0/starpu.sh"; '"$1" "$lib" >output 2>&1 </dev/null; }

mkdir -p starpu/src
printf 'all install install-data-am:\n\t@true\n' | tee starpu/Makefile >starpu/src/Makefile
program starpu/configure "echo run >>'$work/runs'; mkdir -p \"\${1#--prefix=}\"; test -e '$work/may-finish'"
tar -czf starpu.tar.gz starpu
export TESSERA_CACHE=$work/cache TESSERA_STARPU_TARBALL=$work/starpu.tar.gz TESSERA_STARPU_PREFIX='' TESSERA_MPI=OFF

# A patch that does not fit the source stops the build.
if in_set_up 'install_starpu OFF'; then exit 1; fi
expect "No file to patch"
[[ ! -e runs ]]

# The stand-in gets the lines that each patch expects.
for patch in "$lib"/../../runtime/starpu/patches/*.patch; do
  sed -n 's,^--- a/,starpu/,p' "$patch" | xargs dirname | xargs mkdir -p
  awk '/^--- a\// { file = "starpu/" substr($2, 3); next } file && /^[ -]/ { print substr($0, 2) >>file }' "$patch"
done
tar -czf starpu.tar.gz starpu

# A build that dies halfway is started again, and a finished one is not.
if in_set_up 'install_starpu OFF'; then exit 1; fi
expect "StarPU did not build"
touch may-finish
in_set_up 'install_starpu OFF'
expect "building StarPU"
in_set_up 'install_starpu OFF'
[[ ! -s output && $(wc -l <runs) == 2 ]]

# With nothing missing, root is not asked for. Without root, what is missing is listed.
mkdir bin
PATH=$work/bin:$PATH
program bin/id 'echo 1000'
program bin/sudo "touch '$work/asked'; exit 1"
in_set_up "packages_for run; packages_for test"
tr ' ' '\n' <output | sed 's/$/ installed/' >packages
program bin/dpkg-query "cat '$work/packages'"
in_set_up 'install_packages run test'
[[ ! -e asked ]]
sed -i -e '/libmetis-dev/d' -e '/libgtest-dev/s/installed/not-installed/' packages
if in_set_up 'install_packages run test'; then exit 1; fi
expect "apt-get install libmetis-dev libgtest-dev"

if TESSERA_CUDA=maybe in_set_up cuda_choice; then exit 1; fi
expect "must be ON or OFF"
