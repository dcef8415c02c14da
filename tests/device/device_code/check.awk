# Reads the assembly of kernels.hip and fences.hip for one AMD architecture, and checks each kernel's budget and fences.
# Paths are followed through the branches, assuming that some lane is active wherever the code asks.

/^\t\.amdgcn_target/ { has_scope_bits = $0 !~ /gfx90a/ }
/^[a-z_]+:/ { kernel = substr($1, 1, length($1) - 1); first[kernel] = count + 1; next }
/^\.LBB[0-9_]+:/ { label[kernel substr($1, 1, length($1) - 1)] = count + 1; next }
/^; NumVgprs:/ { vgprs[kernel] = $3 }
/^; ScratchSize:/ { scratch[kernel] = $3 }
/; mark held/ { next }
/^[ \t]*; mark [a-z]+/ || /^\t[a-z]/ {
  op[++count] = $1 == ";" ? $3 : $1
  # A ring's head is the only word that these kernels add to at an offset.
  if ($1 == "global_atomic_add_x2" && /offset:/) op[count] = "global_atomic_ticket"
  is_mark[count] = $1 == ";"
  target[count] = kernel $2
  text[count] = $0
  last[kernel] = count
}

function is_load(i) { return op[i] ~ /^(global|flat|buffer|scratch)_load/ }
function is_write(i) { return op[i] ~ /^(global|flat|buffer|scratch)_(store|atomic)/ }
function is_cache_operation(i) { return op[i] ~ /^buffer_(wb|inv)/ }
# From gfx942 on, the scope is in the operands.
function is_release(i) { return op[i] == "buffer_wbl2" && (!has_scope_bits || text[i] ~ /sc0 sc1/) }
function is_acquire(i) {
  return has_scope_bits ? text[i] ~ /buffer_inv sc0 sc1/ : op[i] == "buffer_invl2" && op[i + 1] == "buffer_wbinvl1_vol"
}
# Whether an access passes the caches. On gfx90a every store and atomic does.
function has_system_scope(i) {
  if (has_scope_bits) return text[i] ~ (op[i] ~ /_atomic/ ? " sc1" : " sc0 sc1")
  return is_write(i) || text[i] ~ / glc/
}
# Compilers may keep the way to the ring though it cannot be taken. `publishes_slot` checks that way.
function takes_ring_ticket(i) { return op[i] == "global_atomic_ticket" }
function is_drain(i) { return op[i] == "s_waitcnt" && text[i] ~ /vmcnt\(0\)/ }

# Lanes whose peer is mapped all take a branch around a whole request to the ring.
function skips_request(i,    j, has_ticket) {
  for (j = i + 1; j < label[target[i]]; j++) {
    if (takes_ring_ticket(j)) has_ticket = 1
    else if (has_ticket && is_release(j)) return 1
    else if (!has_ticket && (is_load(j) || is_write(j) || is_cache_operation(j) || is_mark[j])) return 0
  }
  return 0
}

function jump_of(i) { return op[i] ~ /^s_c?branch/ && (op[i] != "s_cbranch_execz" || skips_request(i)) ? label[target[i]] : 0 }
function falls_through(i) { return op[i] != "s_branch" && op[i] != "s_endpgm" }
function leaves_loop(i) { return op[i] == "s_cbranch_execz" && label[target[i]] }

function expect(holds, name, claim) {
  printf "%s %s: %s\n", holds ? "ok    " : "FAILED", name, claim
  failures += !holds
}

function find(name, pattern,    i) {
  for (i = first[name]; i && i <= last[name]; i++) if (op[i] ~ pattern) return i
  return 0
}

function longest_run(name, pattern,    i, run, most) {
  for (i = first[name]; i <= last[name]; i++) {
    if (is_load(i) && op[i] ~ pattern && ++run > most) most = run
    if (op[i] !~ pattern && (is_write(i) || op[i] == "s_waitcnt")) run = 0
  }
  return most
}

# The fewest instructions on a way from i to `pattern` that touches no memory and no cache before it; -1 for no way. With
# `skips_test`, the way does not take its first branch, which is for a PE out of range.
function distance(i, pattern, skips_test,    queue, head, tail, steps) {
  for (steps[i] = 1; skips_test && !jump_of(i - 1); i++) {
    if (is_load(i) || is_write(i) || is_cache_operation(i)) return -1
    steps[i + 1] = steps[i] + 1
  }
  for (queue[tail = 1] = i; head < tail;) {
    i = queue[++head]
    if (op[i] ~ pattern) return steps[i]
    if (is_load(i) || is_write(i) || is_cache_operation(i)) continue
    if (jump_of(i) && !(jump_of(i) in steps)) steps[queue[++tail] = jump_of(i)] = steps[i] + 1
    if (falls_through(i) && !(i + 1 in steps)) steps[queue[++tail] = i + 1] = steps[i] + 1
  }
  return -1
}

# How instruction i changes what a rule knows.
function step(rule, state, i) {
  if (rule == "acquire") return is_acquire(i) ? "good" : is_load(i) ? "bad" : state
  if (is_release(i)) return state == "good" && rule == "release" ? state : "releasing"
  if (state == "releasing" && is_drain(i)) return rule == "release" ? "good" : "released"
  if (rule == "publish" && is_write(i)) return state == "released" && has_system_scope(i) ? "good" : "bad"
  return state
}

# Whether every way between the kernel's marks ends well:
#   release   it passes a release, and waits for it
#   publish   its last write comes directly after such a release, and has system scope
#   acquire   an acquire follows its last load
function obeys(name, rule,    stack, top, seen, i, state, arrived) {
  stack[top = 1] = find(name, "^begin$") SUBSEP "bad"
  while (top) {
    if (seen[stack[top]]++) { top--; continue }
    split(stack[top--], entry, SUBSEP)
    i = entry[1] + 0
    if (!i) return 0
    if (rule == "publish" && takes_ring_ticket(i)) continue
    state = step(rule, entry[2], i)
    if (op[i] == "end") {
      if (state != "good" && state != "released") return 0
      arrived = 1
      continue
    }
    if (jump_of(i)) stack[++top] = jump_of(i) SUBSEP state
    if (falls_through(i)) stack[++top] = i + 1 SUBSEP state
    # A divergent loop ends when no lane is left in it.
    if (leaves_loop(i) && closes_loop(i)) stack[++top] = label[target[i]] SUBSEP state
  }
  return arrived
}

function closes_loop(i) { return text[i - 1] ~ /s_andn2_b64 exec, exec/ }

# The ring's loop has too many impossible ways through it for `obeys`. The sequence word is at offset 0 of its slot.
function publishes_slot(name,    i, fields, state) {
  for (i = first[name]; i <= last[name]; i++) {
    state = is_release(i) || state == "releasing" ? step("publish", state, i) : state
    if (is_write(i) && state == "released")
      return fields >= 5 && op[i] == "global_store_dword" && text[i] !~ /offset/ && has_system_scope(i)
    fields += is_write(i) && text[i] ~ /offset/
  }
  return 0
}

function is_event(event, i) {
  if (event == "release") return is_release(i)
  if (event == "drain") return is_drain(i)
  if (event == "acquire") return is_acquire(i)
  if (event == "data") return op[i] ~ /_store_dwordx4$/
  if (event == "look") return (is_load(i) || op[i] ~ /_atomic/) && !takes_ring_ticket(i) && has_system_scope(i)
  if (event == "store") return op[i] ~ /_store_dwordx2$/ && has_system_scope(i)
  return op[i] == event
}

# Whether some way from just after `start` meets the events in order, and arrives at `goal` if there is one. It may pass
# no other mark, borrow no fence from the ring, and write nothing after the listed release or store. Collectives and
# locks skip a fence when there is nobody to tell or to hear, which the code does not show, so `obeys` asks too much.
function has_way(start, list, goal,    events, stack, top, seen, at, i, stage, is_sealed) {
  split(list, events)
  stack[top = 1] = start + 1 SUBSEP 1 SUBSEP 0
  while (top) {
    if (seen[stack[top]]++) { top--; continue }
    split(stack[top--], at, SUBSEP)
    i = at[1] + 0; stage = at[2] + 0; is_sealed = at[3] + 0
    if (is_event(events[stage], i)) {
      # The ring's stores may lie on the way to the one that is meant.
      if (events[stage] == "store") stack[++top] = i + 1 SUBSEP stage SUBSEP is_sealed
      is_sealed = is_sealed || events[stage] ~ /^(release|store)$/
      if (!(++stage in events)) {
        if (!goal || i == goal) return 1
        continue
      }
    } else if (is_mark[i] || takes_ring_ticket(i) && events[stage] != "store" || is_sealed && is_write(i)) {
      continue
    }
    if (jump_of(i)) stack[++top] = jump_of(i) SUBSEP stage SUBSEP is_sealed
    if (falls_through(i)) stack[++top] = i + 1 SUBSEP stage SUBSEP is_sealed
    if (leaves_loop(i) && closes_loop(i)) stack[++top] = label[target[i]] SUBSEP stage SUBSEP is_sealed
  }
  return 0
}

# Whether the kernel has such a mark, and the events follow each.
function follow_each(name, mark, list,    i, found) {
  for (i = first[name]; i <= last[name]; i++) if (op[i] == mark && ++found && !has_way(i, list)) return 0
  return found
}

# Whether the kernel has flags, and a way that starts with `opener` and meets the events leads to each.
function precede_each_flag(name, opener, list,    i, j, found, holds) {
  for (i = first[name]; i <= last[name]; i++) {
    if (op[i] != "flag") continue
    found = 1; holds = 0
    for (j = first[name]; j <= last[name] && !holds; j++)
      holds = is_event(opener, j) && has_way(j - 1, opener " " list " flag", i)
    if (!holds) return 0
  }
  return found
}

# Whether a way from some 16-byte store meets the events.
function follow_data(name, list,    i) {
  for (i = first[name]; i <= last[name]; i++)
    if (is_event("data", i) && has_way(i, list)) return 1
  return 0
}

# Whether packets are sent, awaited and cleared past the caches. A second packet is known by its offset.
function packets_pass_caches(name,    i, found) {
  for (i = first[name]; i <= last[name]; i++) {
    if (op[i] !~ /^(global|flat)_(load|store)_dwordx2$/ || text[i] !~ /offset:256/) continue
    if (!has_system_scope(i)) return 0
    found++
  }
  return found >= 3 * 8
}

# Whether the kernel has such a mark, and the first word that it reads after each comes from past the caches.
function looks_afresh(name, mark,    i, j, found) {
  for (i = first[name]; i <= last[name]; i++) {
    if (op[i] != mark) continue
    for (j = i; j <= last[name] && !is_load(j);) j = op[j] == "s_branch" ? jump_of(j) : j + 1
    if (!has_system_scope(j)) return 0
    found = 1
  }
  return found
}

function has_no_scratch(name) { expect(scratch[name] == "0", name, scratch[name] " bytes of scratch") }

function budget(name, most) {
  expect(vgprs[name] > 0 && vgprs[name] <= most, name, vgprs[name] " VGPRs, of at most " most)
  has_no_scratch(name)
}

END {
  budget("p", 16)
  budget("fetch_add", 16)
  budget("put_wg", 32)
  budget("put_signal_wg", 32)
  budget("reduce_wg", 56)
  has_no_scratch("min_of_bytes")
  budget("sum_of_bfloats", 56)
  budget("max_of_bfloats", 56)
  budget("min_of_doubles", 56)
  n = distance(first["p"], "^global_store_dword$", 1)
  expect(n > 0 && n <= 32, "p", n " instructions to a mapped peer, of at most 32, with no vector load or cache operation")
  expect(distance(first["fetch_add"], "^global_atomic_add_x2$") > 0 &&
         distance(find("fetch_add", "^global_atomic_add_x2$") + 1, "^global_store_dwordx2$") > 0,
         "fetch_add", "no cache operation for a mapped peer")
  split("put_wg put_signal_wg reduce_wg", names)
  for (n = 1; n in names; n++)
    expect(longest_run(names[n], "_load_dwordx4$") >= 4 && find(names[n], "^(global|flat)_store_dwordx4$"), names[n],
           "16-byte accesses, four in flight")

  split("signal_set signal_add_wave signal_set_wg", names)
  for (n = 1; n in names; n++) expect(obeys(names[n], "publish"), names[n], "a release, then the signal at system scope")
  expect(publishes_slot("post_to_ring"), "post_to_ring", "a release between a request and its sequence word")
  expect(obeys("fence", "release"), "fence", "a release")
  expect(obeys("quiet", "release"), "quiet", "a release")
  split("wait_until wait_until_any signal_wait_wg signal_fetch", names)
  for (n = 1; n in names; n++) {
    expect(looks_afresh(names[n], "begin"), names[n], "a load at system scope")
    expect(obeys(names[n], "acquire"), names[n], "an acquire after the wait")
  }

  # One wavefront fences for a workgroup, so every other must have drained its stores before the barrier that precedes a
  # release, and that one must have finished an acquire before the barrier that follows it.
  shared_release = "drain s_barrier release drain"
  shared_acquire = "acquire drain s_barrier"
  expect(follow_data("signal_set_wg", shared_release " store"), "signal_set_wg", "one release for the workgroup's data")
  expect(follow_each("quiet_wg", "begin", shared_release), "quiet_wg", "one release for the workgroup")
  expect(follow_each("signal_wait_wg", "begin", "look " shared_acquire), "signal_wait_wg", "one acquire for the workgroup")
  split("sync_wg barrier_wg sum_wg take_step", names)
  for (n = 1; n in names; n++) {
    expect(precede_each_flag(names[n], "drain", "s_barrier release drain"), names[n], "a workgroup barrier and a release before each flag")
    if (has_scope_bits) expect(follow_each(names[n], "flag", "store sent"), names[n], "flags stored at system scope")
    expect(looks_afresh(names[n], "poll"), names[n], "flags loaded at system scope")
    expect(follow_each(names[n], "arrived", shared_acquire), names[n], "an acquire after each wait")
  }
  expect(follow_data("sum_wg", shared_release " flag"), "sum_wg", "a release between the data and its flag")
  expect(follow_each("packet_sync", "begin", shared_release " store"), "packet_sync", "a release before the packets")
  split("packet_sync packet_sum", names)
  for (n = 1; n in names; n++) {
    expect(packets_pass_caches(names[n]), names[n], "packets at system scope")
    expect(obeys(names[n], "acquire"), names[n], "an acquire after the last packet")
  }

  split("set_lock test_lock", names)
  for (n = 1; n in names; n++)
    expect(follow_each(names[n], "begin", "look look acquire"), names[n], "an acquire after taking the lock")
  expect(obeys("clear_lock", "publish"), "clear_lock", "a release before passing the lock on")

  expect(find("flag_without_release", "^end$") && !obeys("flag_without_release", "publish"), "flag_without_release", "found out")
  expect(find("spin_without_acquire", "^end$") && !obeys("spin_without_acquire", "acquire"), "spin_without_acquire", "found out")
  exit failures > 0
}
