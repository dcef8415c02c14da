#!/usr/bin/env bash
# Checks that every OpenSHMEM function in a library is weak and has a profiling twin: exports.sh NM LIBRARY
set -euo pipefail

"$1" --dynamic --defined-only "$2" | awk '
  { kind[$3] = $2 }
  END {
    for (name in kind) {
      if (name !~ /^(shmem_|sh(malloc|memalign|realloc|free)$|start_pes$|_my_pe$|_num_pes$)/) continue
      functions++
      if (kind[name] != "W") { print name " is not weak"; faults++ }
      if (!(("p" name) in kind)) { print "p" name " is missing"; faults++ }
    }
    print functions " functions"
    exit faults > 0 || functions < 1500
  }'
