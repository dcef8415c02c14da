# Finds a mistake of clang, LLVM issue 215745. It compares 64-bit scalars in the vector unit, and copies the result to SCC with an
# `s_and_b64`. If a branch uses the same result, that copy may be deleted, and a later `s_cselect` reads a stale SCC.

/^[A-Za-z_][A-Za-z0-9_]*:/ { kernel = $1 }
/^\.LBB[0-9_]+:/ { label[FILENAME substr($1, 1, length($1) - 1)] = count + 1 }
/^\t[a-z]/ { op[++count] = $1; first_operand[count] = $2; place[count] = FILENAME ":" FNR " " kernel; file[count] = FILENAME }

function reads_scc(i) { return op[i] ~ /^s_(cselect|cmov|addc|subb|cbranch_scc)/ }
function writes_scc(i) { return op[i] ~ /^s_(cmp|bitcmp|add|sub|and|or|xor|nand|nor|xnor|not|lsh|ashr|min|max|bfe|bcnt|abs)/ }
function ends_block(i) { return op[i] ~ /^s_(c?branch|endpgm|setpc|swappc)/ }

function needs_scc(i) {
  while (i <= count && !reads_scc(i) && !writes_scc(i) && !ends_block(i)) i++
  return reads_scc(i)
}

END {
  for (i = 1; i <= count; i++) {
    if (op[i] !~ /^s_cbranch_vccn?z/ || !(needs_scc(i + 1) || needs_scc(label[file[i] first_operand[i]]))) continue
    for (j = i - 1; j && !writes_scc(j) && !ends_block(j) && !(op[j] ~ /^v_cmp/ && first_operand[j] == "vcc,");) j--
    if (op[j] ~ /^v_cmp/) print "FAILED " place[i] " a condition is read after its copy to SCC was dropped"
    failures += op[j] ~ /^v_cmp/
  }
  exit failures > 0
}
