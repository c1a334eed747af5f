#!/usr/bin/env bash
# exports_test.sh LIBRARY SOURCE: the library shows every C function and nothing private, and Fortran has them all.
set -euo pipefail
symbols=$(nm -D --defined-only -j "$1")
fail() {
  echo "$*"
  exit 1
}

if grep -Ev '^(_Z(N|NK|T[ISV]N)7tessera|tessera_|starpu_cuda_report_error$)' <<<"$symbols"; then
  fail "these are not Tessera's"
fi
if c++filt -p <<<"$symbols" | grep -E '::(qr|sparse|blas|dense|statistics|io|cuda|simd|c|device|Engine|Tracer|State|Impl)::'; then
  fail "these are private"
fi

functions=$(grep -v typedef "$2/bindings/include/tessera/tessera.h" | grep -oE '\btessera_[a-z0-9_]+\(' | tr -d '(' | sort -u)
diff <(echo "$functions") <(grep ^tessera_ <<<"$symbols" | sort) || fail "the header and the library differ"
for name in $functions; do
  [[ $name == tessera_columns || $name == tessera_name_at ]] || grep -qE "(function|subroutine) $name\(" "$2/bindings/fortran/tessera.f90" ||
    fail "Fortran lacks $name"
done
