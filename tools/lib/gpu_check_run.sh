#!/usr/bin/env bash
# run [FOLDER [STEP...]]: checks and measures Tessera on this machine's GPUs and cores. FOLDER, by default
# gpu-report, gets report.md, logs.txt, and traces.tar.gz with the traces and the calibrated profile.
# It needs a driver, and CUDA's libraries: under CUDA_HOME, on LD_LIBRARY_PATH, or from pip.
# TESSERA_MATRICES names a folder of matrices to add to the step 'cores'.
# TESSERA_REHEARSAL names the library of simulated GPUs, to try the same steps on small problems.
set -uo pipefail
shopt -s extglob nullglob
bin=$(dirname "$(realpath "$0")")/bin
out=${1:-gpu-report}
simulator=${TESSERA_REHEARSAL:-}

# NAME:SECONDS. Measurements have the machine to themselves, and the sweeps run in three lanes, so the whole
# takes at most 9.5 minutes. A step that is asked for by name gets four times as long.
alone=(smoke:20 calibration:100 qr:60 gemm:30 product:20 solve:20 cores:120)
lanes=('check:180 memcheck:20' 'qr_tests:135 gpu_tests:25 codelet_tests:30 examples:10'
  'dense_tests:20 product_tests:20 runtime_tests:20 racecheck:140')

cuda=${CUDA_HOME:-/usr/local/cuda}
libraries=(${LD_LIBRARY_PATH:+"$LD_LIBRARY_PATH"} "$cuda/lib64" "$cuda/lib")
while read -r packages; do
  libraries+=("$packages"/nvidia/*/lib)
done < <(python3 -c 'import site; print(*site.getsitepackages(), sep="\n")' 2>/dev/null)
LD_LIBRARY_PATH=$(IFS=: && echo "${libraries[*]}")
export LD_LIBRARY_PATH PATH=$PATH:$cuda/bin

# on_device COMMAND...
on_device() { env ${simulator:+"LD_PRELOAD=$simulator"} "$@"; }

smoke() {
  on_device "$bin/tessera" info --gpus 1
  on_device "$bin/tessera" check --device cuda --threads 1 --type double gemm --n 100 --seed 1 --tile 32
  on_device "$bin/tessera" check --device cuda --threads 1 --type double spqr --n 150 --tile auto --batches yes,panels --seed 1
}

calibration() {
  local laws only=(qr. runtime. blas.gemm/ sparse.multiply/ sparse/double/3x3/ sparse/double/diagonals/)
  # A simulated GPU would take minutes over the sizes that calibrate a real one.
  [[ -z $simulator ]] || only=(runtime. blas.rotg/)
  for laws in "${only[@]}"; do on_device "$bin/tessera" calibrate --only "$laws"; done
}

# Whole solves on the first 1, 2, 4, ... cores, and SuiteSparseQR's on one core and on all.
cores() {
  local sides=(1000 56) allowed counts=() count matrix
  [[ -z $simulator ]] || sides=(20 6)
  "$bin/tessera" generate grid2d "${sides[0]}" -o "$work/grid2d_${sides[0]}.mtx" >/dev/null
  "$bin/tessera" generate grid3d "${sides[1]}" -o "$work/grid3d_${sides[1]}.mtx" >/dev/null
  mapfile -t allowed < <(taskset -cp $$ | sed 's/.*: //' | tr , '\n' | while IFS=- read -r a b; do seq "$a" "${b:-$a}"; done)
  for ((count = 1; count < ${#allowed[@]}; count *= 2)); do counts+=("$count"); done
  counts+=("${#allowed[@]}")
  # seconds CORES PROGRAM VARIANT
  seconds() {
    local figures
    if figures=$(timeout 15 taskset -c "$(IFS=, && echo "${allowed[*]:0:$1}")" "$bin/bench_qr_$2" "$3" "$matrix"); then
      LC_ALL=C printf ' %.3g |' "${figures%% *}"
    else
      (($? == 124)) && printf ' stopped at 15 |'
    fi
  }
  printf '\nSeconds of a whole solve, by the number of cores\n\n| Matrix |'
  printf ' %s |' "${counts[@]}" 'SuiteSparseQR, 1' "SuiteSparseQR, ${#allowed[@]}"
  printf '\n|---|---|---|%s\n' "$(printf -- '---|%.0s' "${counts[@]}")"
  for matrix in "$work"/*.mtx ${TESSERA_MATRICES:+"$TESSERA_MATRICES"/*.mtx "$TESSERA_MATRICES"/*.mtx.gz}; do
    printf '| %s |' "${matrix##*/}"
    for count in "${counts[@]}"; do seconds "$count" tessera basic; done
    for count in 1 "${#allowed[@]}"; do seconds "$count" suitesparse default; done
    echo
  done
}

# Without the suballocator each tile is an allocation of its own, so that an overrun is seen.
sanitize() {
  local command=(env STARPU_SUBALLOCATOR=0 compute-sanitizer --tool "$1" --kernel-name kns=tessera
    --error-exitcode 1 --report-api-errors no "$bin/tessera" check --device cuda --threads 1 --type double)
  "${command[@]}" --n 21 --tile 16 --seed 1
  "${command[@]}" spqr --n 60 --tile auto --batches yes,panels --seed 1
}

# Under work stealing and with one CPU worker, a GPU takes tasks however small they are. OpenBLAS's threads would
# spin after each call of the references. A simulated GPU takes a core, so there the tests run in two halves.
test_program() {
  local run=(on_device TESSERA_TEST_THREADS=1 TESSERA_TEST_POLICY=lws OPENBLAS_NUM_THREADS=1) half
  local tests=("$bin/$1" --gtest_filter='-Simulated*')
  if [[ -n $simulator ]]; then
    run+=(TESSERA_TEST_TRIALS=50 GTEST_TOTAL_SHARDS=2)
    "${run[@]}" GTEST_SHARD_INDEX=1 "${tests[@]}" &
    half=$!
    run+=(GTEST_SHARD_INDEX=0)
  fi
  "${run[@]}" "${tests[@]}"
  [[ -z $simulator ]] || wait "$half"
}

perform() {
  case $1 in
    smoke | calibration | cores) "$1" ;;
    qr | gemm | product | solve) on_device "$bin/bench_gpu" "$1" "$work/traces" ${simulator:+--rehearsal} ;;
    check) on_device "$bin/tessera" check --device cuda --threads 1 ${simulator:+--n=21} ;;
    examples) for program in "$bin"/example_*; do on_device "$program"; done ;;
    memcheck | racecheck) sanitize "$1" ;;
    *_tests) test_program "$1" ;;
  esac
}

# Each step is a process of its own, which a time limit can end.
if [[ $out == --perform ]]; then
  work=$3
  set -e
  perform "$2"
  exit
fi

# step NAME:SECONDS
step() {
  local name=${1%:*} limit=${1#*:} start=$SECONDS result=passed
  [[ -z $chosen || " $chosen " == *" $name "* ]] || return 0
  [[ -z $chosen ]] || limit=$((4 * limit))
  [[ -z $simulator ]] || limit=$((10 * limit))
  if [[ $name == *_tests && ! -e $bin/$name ]]; then
    result="not run, as the test programs are not unpacked"
  elif [[ -n $simulator && $name == @(memcheck|racecheck) ]]; then
    result="not run, as compute-sanitizer needs a real GPU"
  else
    timeout --kill-after 5 "$limit" "$0" --perform "$name" "$work" >"$work/logs/$name" 2>&1
    case $? in
      0) ;;
      124 | 137) result="FAILED: stopped after $limit s" ;;
      *) result=FAILED ;;
    esac
  fi
  echo "| $name | $result | $((SECONDS - start)) |" | tee -a "$work/results"
  [[ $result != FAILED* ]] || tail -n 30 "$work/logs/$name"
  cp "$work/results" "$out/report.md"
}

chosen=${*:2}
for name in "${@:2}"; do
  if [[ " ${alone[*]} ${lanes[*]}" != *" $name:"* ]]; then
    echo "there is no step '$name'; the steps, with their limits in seconds, are ${alone[*]} ${lanes[*]}" >&2
    exit 2
  fi
done
if ldd "$bin/bench_gpu" 2>&1 | grep 'not found'; then
  echo "these libraries are missing; set CUDA_HOME or LD_LIBRARY_PATH" >&2
  exit 2
fi
mkdir -p "$out" || exit 2
work=$(mktemp -d) || exit 2
trap 'rm -rf "$work"' EXIT
mkdir "$work"/{logs,traces}
export TESSERA_PROFILE=${TESSERA_PROFILE:-$work/traces/profile.json}
# An OpenBLAS that does not know the processor would make every figure of the CPUs too low.
if kernels=$("$bin/tessera" info --gpus 0 | grep -o 'OPENBLAS_CORETYPE=[[:alnum:]]*'); then export "${kernels?}"; fi
{ nvidia-smi; lscpu; } >"$work/logs/machine" 2>&1

for entry in "${alone[@]}"; do step "$entry"; done
for lane in "${lanes[@]}"; do
  for entry in $lane; do step "$entry"; done &
done
wait

failures=$(grep -c FAILED "$work/results")
{
  echo "# Tessera's GPU check"
  [[ -z $simulator ]] || printf '\n**A rehearsal on simulated GPUs. Its times say nothing about any device.**\n'
  echo
  on_device "$bin/tessera" info 2>&1 | sed 's/^/    /'
  printf '\n| Step | Result | Seconds |\n|---|---|---|\n'
  cat "$work/results"
  printf '\n## Benchmarks\n'
  for log in "$work"/logs/@(qr|gemm|product|solve|cores); do cat "$log"; done
  if [[ -e $work/traces/qr_both.json ]]; then
    printf '\n## Where the time of sparse QR went\n\n'
    "$bin/tessera" trace "$work/traces/qr_both.json" 2>&1 | sed 's/^/    /'
  fi
} >"$out/report.md"
(cd "$work/logs" && tail -v -n 400 -- *) >"$out/logs.txt"
tar -czf "$out/traces.tar.gz" -C "$work" traces
echo "$failures steps failed, in $SECONDS s; the report is $out/report.md"
((failures == 0))
