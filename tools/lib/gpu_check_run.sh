#!/usr/bin/env bash
# Runs the tests and the command in this bundle. It fails without a GPU, unless given --allow-no-gpu.
# It needs a driver, and the CUDA toolkit's libraries under CUDA_HOME or on LD_LIBRARY_PATH.
set -uo pipefail
bin=$(dirname "$(realpath "$0")")/bin
cuda=${CUDA_HOME:-/usr/local/cuda}
export LD_LIBRARY_PATH=${LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}$cuda/lib64:$cuda/lib

if ldd "$bin/tessera" 2>&1 | grep 'not found'; then
  echo "these libraries are missing; set CUDA_HOME or LD_LIBRARY_PATH" >&2
  exit 2
fi
"$bin/tessera" info || exit 1
where="on a GPU"
if "$bin/tessera" info --json | grep '"gpus": 0' >/dev/null; then
  if [[ ${1:-} != --allow-no-gpu ]]; then
    echo "there is no GPU here" >&2
    exit 2
  fi
  where="on the CPU only, because there is no GPU"
fi

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
passed=0
failed=0
check() {
  if timeout 300 "$@" >"$work/log" 2>&1; then
    echo "ok      ${1##*/} ${2:-}"
    passed=$((passed + 1))
  else
    echo "FAILED  ${1##*/} ${2:-}"
    tail -n 60 "$work/log"
    failed=$((failed + 1))
  fi
}

# With one CPU worker, most of the tasks that can go to a GPU do.
export TESSERA_TEST_THREADS=1
check "$bin/tessera" check
cat "$work/log"
for program in "$bin"/*_tests "$bin"/example_*; do check "$program"; done
check "$bin/tessera" generate grid3d 30 -o "$work/grid.mtx"
check "$bin/tessera" solve "$work/grid.mtx" --threads 1
cat "$work/log"

echo "This ran $where."
echo "$passed passed, $failed failed"
((failed == 0))
