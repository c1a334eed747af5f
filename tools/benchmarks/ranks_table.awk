# Takes lines of: case, ranks, seconds, peak bytes, bytes sent, the MPI thread's share of a core, and perhaps tasks.
NF < 6 { print $1 " failed on " $2 " ranks" > "/dev/stderr"; failed = 1; exit }
!($1 in known) { known[$1]; names[++count] = $1 }
!(($1, $2) in seconds) || $3 < seconds[$1, $2] { seconds[$1, $2] = $3; peak[$1, $2] = $4; sent[$1, $2] = $5; polling[$1, $2] = $6 }
NF > 6 { tasks[$1, $2] = $7 }

END {
  if (failed) exit 1
  print "| Case | One process, s | Two ranks, s | Their speed | MPI's thread | One process, peak MB | Largest of four ranks |"
  print "|---|--:|--:|--:|--:|--:|--:|"
  for (k = 1; k <= count; ++k) {
    n = names[k]
    printf "| %s | %.3g | %.3g | %.2f | %.1f%% | %.0f | %.2f |\n", n, seconds[n, 1], seconds[n, 2], seconds[n, 1] / seconds[n, 2],
      100 * polling[n, 2], peak[n, 1] / 1e6, peak[n, 4] / peak[n, 1]
  }
  print "\n| MB that the busiest rank sends | 2 ranks | 4 | 8 |\n|---|--:|--:|--:|"
  for (k = 1; k <= count; ++k)
    printf "| %s | %.3g | %.3g | %.3g |\n", names[k], sent[names[k], 2] / 1e6, sent[names[k], 4] / 1e6, sent[names[k], 8] / 1e6
  print "\n| Tasks that the busiest rank submits | One process | 2 ranks | 4 | 8 |\n|---|--:|--:|--:|--:|"
  for (k = 1; k <= count; ++k) {
    n = names[k]
    if ((n, 1) in tasks) printf "| %s | %d | %d | %d | %d |\n", n, tasks[n, 1], tasks[n, 2], tasks[n, 4], tasks[n, 8]
  }
}
