# Reads the assembly of the library's collective kernels, and checks their inner loops.

/^_Z[_A-Za-z0-9]*collective_kernel[_A-Za-z0-9]*:/ {
  match($1, /kind[0-9]+/)
  name = "collective of kind " substr($1, RSTART + 4, RLENGTH - 4)
  kernels++
  calls = folds = shallow = deepest = run = 0
}
!name { next }

$1 ~ /^s_(swappc|call)/ { calls++ }
# `run` counts the 16-byte loads since the last wait for any, and `waited` is what that wait found.
$1 ~ /^(global|flat)_load_dwordx4$/ && ++run > deepest { deepest = run }
$1 == "s_waitcnt" && /vmcnt/ && run { waited = run; run = 0 }
/; mark held/ { folds++; shallow += waited < 4; waited = 0 }
/^; NumVgprs:/ { vgprs = $3 }

/^; ScratchSize:/ {
  # A reduction has a loop for each of some fifty combiners, and a scan for each type.
  least = name ~ /kind [89]$/ ? 40 : name ~ /kind 10$/ ? 10 : 0
  holds = !calls && $3 == 0 && vgprs <= 96 && deepest >= 4 && !shallow && folds >= least
  printf "%s %s: %d VGPRs, of at most 96; %d bytes of scratch; %d calls; %d folds, %d with fewer than four loads in flight\n",
         holds ? "ok    " : "FAILED", name, vgprs, $3, calls, folds, shallow
  failures += !holds
  name = ""
}

END { exit failures > 0 || kernels != 9 }
