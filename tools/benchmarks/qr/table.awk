# Turns lines of "matrix contender seconds numeric_seconds bytes error residual rank flops" into two tables.
# Each contender gets its best times and its least memory. Exits with 1 if Tessera failed on a matrix.

!($1 in seen) { seen[$1]; names[count++] = $1 }
{ contenders[$2] }
$3 == "failed" { failed[$1, $2]; next }
{
  key = $1 SUBSEP $2
  if (!(key in seconds) || $3 < seconds[key]) {
    seconds[key] = $3; error[key] = $6; residual[key] = $7; rank[key] = $8; flops[key] = $9
  }
  if (!(key in numeric) || $4 < numeric[key]) numeric[key] = $4
  if (!(key in bytes) || $5 < bytes[key]) bytes[key] = $5
}

# A peer has solved a matrix if its residual is about as small as Tessera's or as SuiteSparseQR's.
function solves(key,    bound) {
  bound = residual[ours] > residual[peer] ? residual[ours] : residual[peer]
  return key in seconds && residual[key] !~ /nan|inf/ && residual[key] <= 1.01 * bound + 1e-6
}

function fastest(name, pattern,    contender, best) {
  for (contender in contenders) {
    if (contender !~ pattern || !solves(name SUBSEP contender)) continue
    if (best == "" || seconds[name, contender] < seconds[name, best]) best = contender
  }
  return best
}

function time_of(name, contender) {
  if (contender == "" || !(contender in contenders)) return "-"
  if (solves(name SUBSEP contender)) return sprintf("%.3g", seconds[name, contender])
  return (name, contender) in seconds ? "wrong" : "failed"
}

function note(kind, ratio) {
  logs[kind] += log(ratio)
  if (!noted[kind]++ || ratio < lowest[kind]) lowest[kind] = ratio
  if (ratio > highest[kind]) highest[kind] = ratio
  return ratio
}

function report(kind) {
  if (noted[kind]) printf "%s: geometric mean %.2f, from %.2f to %.2f, on %d matrices.\n", kind,
    exp(logs[kind] / noted[kind]), lowest[kind], highest[kind], noted[kind]
}

END {
  print "| Matrix | Tessera | SPQR | Its best ordering | Newer SPQR's best | MKL | Eigen | Times faster than SPQR | Than the best |"
  print "|---|---|---|---|---|---|---|---|---|"
  for (i = 0; i < count; i++) {
    name = names[i]
    ours = name SUBSEP "basic"
    peer = name SUBSEP "SPQR/default"
    we_failed = ours in failed || (name, "min-norm") in failed || (name, "again") in failed
    if (we_failed || !(peer in seconds)) {
      printf "| %s | %s failed | | | | | | | |\n", name, we_failed ? "Tessera" : "SuiteSparseQR"
      if (we_failed) status = 1
      continue
    }
    ordering = fastest(name, "^SPQR")
    printf "| %s | %.3g | %.3g | %s %s | %s | %s | %s | %.2f | %.2f |\n", name, seconds[ours], seconds[peer],
      time_of(name, ordering), substr(ordering, 6), time_of(name, fastest(name, "^newer")), time_of(name, "MKL"),
      time_of(name, "Eigen"), note("Times faster than SuiteSparseQR", seconds[peer] / seconds[ours]),
      note("Times faster than the best peer", seconds[name, fastest(name, "SPQR|MKL|Eigen")] / seconds[ours])

    least = flops[peer]
    for (contender in contenders) {
      key = name SUBSEP contender
      if (contender ~ /SPQR/ && solves(key) && flops[key] > 0 && flops[key] < least) least = flops[key]
    }
    if (least > 1e9) note("Flops over its best ordering's, over 1 Gflop", flops[ours] / least)
    if (bytes[ours] > 1e8 || bytes[peer] > 1e8) note("Share of its memory, over 100 MB", bytes[ours] / bytes[peer])
    if ((name, "before") in seconds) {
      third = third sprintf("| %s | %.3g | %.2f | %.0f | %.2f |\n", name, seconds[name, "before"],
        note("Time over the other build's", seconds[ours] / seconds[name, "before"]), bytes[name, "before"] / 1e6,
        note("Memory over the other build's", bytes[ours] / bytes[name, "before"]))
    }
    cholmod = name SUBSEP "cholmod"
    second = second sprintf("| %s | %.2f | %.2f | %.0f / %.0f | %.0e / %.0e | %d / %d | %.3g / %.3g | %s |\n", name,
      note("Minimum norm over basic", seconds[name, "min-norm"] / seconds[ours]),
      note("Refactorizing, times faster", numeric[peer] / seconds[name, "again"]),
      bytes[ours] / 1e6, bytes[peer] / 1e6, error[ours], error[peer], rank[ours], rank[peer], flops[ours] / 1e9,
      least / 1e9, cholmod in seconds ? sprintf("%.3g, %.0e", seconds[cholmod], error[cholmod]) : "failed")
  }
  print "\nEach pair of figures is Tessera / SuiteSparseQR. Its flops are those of its best ordering.\n"
  print "| Matrix | Minimum norm over basic | Refactorizing, times faster | Peak MB | Backward error | Rank | Gflop | CHOLMOD's seconds and error |"
  print "|---|---|---|---|---|---|---|---|"
  print second
  if (third != "") print "| Matrix | The other build's seconds | Time over those | Its MB | Memory over those |\n|---|---|---|---|---|\n" third
  report("Time over the other build's")
  report("Memory over the other build's")
  report("Times faster than SuiteSparseQR")
  report("Times faster than the best peer")
  report("Flops over its best ordering's, over 1 Gflop")
  report("Minimum norm over basic")
  report("Refactorizing, times faster")
  report("Share of its memory, over 100 MB")
  exit status
}
