# Reads sorted samples, "section,name,bytes,implementation,value". Prints each series' median and spread, our
# median over each peer's, and our best over its best; writes the same to the file `csv`.
BEGIN { FS = "," }

{
  key = $1 "," $2 "," $3
  if (!((key, $4) in samples)) series[++count] = key SUBSEP $4
  value[key, $4, ++samples[key, $4]] = $5
}

function median(s,    n) {
  n = samples[s]
  return (value[s, int((n + 1) / 2)] + value[s, int(n / 2) + 1]) / 2
}

END {
  print "section,name,bytes,implementation,median,least,most,ours_over_this,best_over_best" > csv
  printf "\n%-18s %-24s %8s %-13s %14s %7s %10s %10s\n", "section", "name", "bytes", "", "median", "spread", "ours/this",
         "best/best"
  for (i = 1; i <= count; i++) {
    s = series[i]
    split(s, parts, SUBSEP)
    split(parts[1], key_parts, ",")
    ours = parts[1] SUBSEP "roc_shmem"
    ratio = s != ours && ours in samples && median(s) ? sprintf("%.2f", median(ours) / median(s)) : ""
    least = value[s, 1]
    most = value[s, samples[s]]
    best = ratio != "" && least ? sprintf("%.2f", value[ours, 1] / least) : ""
    printf "%s,%s,%.2f,%s,%s,%s,%s\n", parts[1], parts[2], median(s), least, most, ratio, best > csv
    printf "%-18s %-24s %8s %-13s %14.1f %6.0f%% %10s %10s\n", key_parts[1], key_parts[2], key_parts[3], parts[2],
           median(s), median(s) ? 100 * (most - least) / median(s) : 0, ratio, best
  }
  print "\nValues are nanoseconds, unless the name says bytes or messages. Spread is the range over the median."
}
