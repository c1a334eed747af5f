# Turns lines of "matrix ours|peer seconds bytes error rank flops" into a table. Each side gets its best
# time and its least memory. Exits with 1 if Tessera failed on a matrix.

!($1 in seen) { seen[$1]; names[count++] = $1 }
$3 == "failed" { failed[$1, $2]; next }
{
  key = $1 SUBSEP $2
  if (!(key in seconds) || $3 < seconds[key]) { seconds[key] = $3; error[key] = $5; rank[key] = $6; flops[key] = $7 }
  if (!(key in bytes) || $4 < bytes[key]) bytes[key] = $4
}

END {
  print "Each pair of figures is Tessera / SuiteSparseQR.\n"
  print "| Matrix | Seconds | Times faster | Peak MB | Backward error | Rank | Gflop |"
  print "|---|---|---|---|---|---|---|"
  for (i = 0; i < count; i++) {
    ours = names[i] SUBSEP "ours"
    peer = names[i] SUBSEP "peer"
    if (ours in failed || !(peer in seconds)) {
      printf "| %s | %s failed | | | | | |\n", names[i], ours in failed ? "Tessera" : "SuiteSparseQR"
      if (ours in failed) status = 1
      continue
    }
    ratio = seconds[peer] / seconds[ours]
    printf "| %s | %.3g / %.3g | %.2f | %.0f / %.0f | %.0e / %.0e | %d / %d | %.3g / %.3g |\n", names[i],
      seconds[ours], seconds[peer], ratio, bytes[ours] / 1e6, bytes[peer] / 1e6, error[ours], error[peer],
      rank[ours], rank[peer], flops[ours] / 1e9, flops[peer] / 1e9
    logs += log(ratio)
    solved++
    if ((seconds[ours] > 0.01 || seconds[peer] > 0.01) && (!lowest || ratio < lowest)) lowest = ratio
    if ((bytes[ours] > 1e8 || bytes[peer] > 1e8) && bytes[ours] / bytes[peer] > heaviest) heaviest = bytes[ours] / bytes[peer]
  }
  if (solved) printf "\nGeometric mean: %.2f times faster, over %d matrices.\n", exp(logs / solved), solved
  if (lowest) printf "Lowest ratio on a matrix that takes over 10 ms: %.2f.\n", lowest
  if (heaviest) printf "Highest ratio of peak memory on a matrix that takes over 100 MB: %.2f.\n", heaviest
  exit status
}
