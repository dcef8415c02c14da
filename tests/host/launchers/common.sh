# shellcheck shell=bash
# What the tests of launchers share.

fail() { echo "FAILED: $*" && exit 1; }

# ends_with STATUS PATTERN COMMAND...: sets `output`. STATUS may be "failure".
ends_with() {
  local status=0
  output=$("${@:3}" 2>&1 </dev/null) || status=$?
  echo "$output"
  ((status != 77)) || exit 77
  [[ $1 == "$status" || ($1 == failure && $status != 0) ]] || fail "${*:3} ended with $status, not $1"
  grep -Eq -- "$2" <<<"$output" || fail "${*:3} printed no $2"
}

# sums PES PES_ON_A_NODE COMMAND...: the command runs sum.c.
sums() {
  local job pe
  ends_with 0 . "${@:3}"
  for job in 1 2; do
    for ((pe = 0; pe < $1; pe++)); do
      grep -qF "job $job: PE $pe of $1 has $(($1 * ($1 + 1) / 2)), among $2 on" <<<"$output" || fail "${*:3}: PE $pe has no sum"
    done
  done
}
