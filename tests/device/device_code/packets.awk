# Reads the assembly of the library's kernels for packets, and holds the lean ones to their budgets. It counts along the
# shortest way that does all of the first wavefront's work, and that way may pass no cache operation.

/^\t\.amdgcn_target/ { has_scope_bits = $0 !~ /gfx90a/ }
/^_Z[_A-Za-z0-9]*packet_kernel[_A-Za-z0-9]*:/ { symbol = $1; count = 0; split("", label); next }
/^\.LBB[0-9_]+:/ { label[substr($1, 1, length($1) - 1)] = count + 1; next }
/^\t[a-z]/ { op[++count] = $1; target[count] = $2; text[count] = $0 }
/^; NumVgprs:/ { vgprs = $3 }

function is_event(event, i) {
  if (event == "send" || event == "clear") return op[i] == "global_store_dwordx2" && text[i] ~ (has_scope_bits ? "offset:256 sc0 sc1" : "offset:256")
  if (event == "look") return op[i] == "global_load_dwordx2" && text[i] ~ (has_scope_bits ? "offset:256 sc0 sc1" : "offset:256 glc")
  if (event == "read" || event == "write") return op[i] == (event == "read" ? "global_load_dwordx2" : "global_store_dwordx2") && text[i] !~ /sc[01]|glc/
  return op[i] ~ event
}

# Sets `length_to` and `waits_to` for each event, by a search breadth first. Returns whether there is such a way.
function walk(list,    events, queue, head, tail, seen, at, i, stage, steps, waits, next_at, n) {
  split(list, events)
  for (queue[tail = head = 1] = "1 1 1 0"; head <= tail; head++) {
    split(queue[head], at)
    i = at[1]; stage = at[2]; steps = at[3]; waits = at[4] + (op[i] == "s_waitcnt" && op[i - 1] != "s_waitcnt")
    if (op[i] ~ /^buffer_(wb|inv)/ || seen[i, stage]++) continue
    if (is_event(events[stage], i)) {
      if (!(events[stage] in length_to)) { length_to[events[stage]] = steps; waits_to[events[stage]] = waits }
      if (!(++stage in events)) return 1
    }
    next_at[1] = op[i] != "s_branch" && op[i] != "s_endpgm" ? i + 1 : 0
    next_at[2] = op[i] ~ /^s_c?branch/ ? label[target[i]] : 0
    for (n = 1; n <= 2; n++) if (next_at[n]) queue[++tail] = next_at[n] " " stage " " steps + 1 " " waits
  }
  return 0
}

/^; ScratchSize:/ && symbol {
  match(symbol, /kind[0-9]+/)
  kind = substr(symbol, RSTART + 4, RLENGTH - 4) + 0
  match(symbol, /ELi[0-9]EEEv/)
  members = substr(symbol, RSTART + 3, 1) + 0
  holds = $3 == 0 && vgprs <= 96
  figures = ""
  # A barrier has its fences.
  if (members && kind) {
    split("", length_to)
    holds = walk("cmpswap read send s_barrier atomic_add look clear write s_endpgm") && holds
    holds = holds && length_to["send"] <= 100 && waits_to["send"] <= 3 && length_to["s_endpgm"] <= (members == 2 ? 350 : 500)
    figures = sprintf("; %d instructions and %d waits to the first packet, %d and %d in all", length_to["send"], waits_to["send"], length_to["s_endpgm"], waits_to["s_endpgm"])
    lean++
  }
  printf "%s packets of kind %d, %s members: %d VGPRs, %d bytes of scratch%s\n", holds ? "ok    " : "FAILED", kind, members ? members : "any", vgprs, $3, figures
  failures += !holds
  symbol = ""
}

END { exit failures > 0 || lean != 18 }
