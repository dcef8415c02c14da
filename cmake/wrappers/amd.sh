# shellcheck shell=bash disable=SC2154
# Drives hipcc.

compile_hip() {
  local argument command=() architectures=("${gpu_targets[@]/#/--offload-arch=}")
  for argument; do
    [[ $argument != --offload-arch=* && $argument != --amdgpu-target=* ]] || architectures=()
    # Older hipcc marks sources as HIP and leaves the mark on the objects that follow.
    [[ $argument == -* || ! $argument =~ \.(o|a|so)$ || ${command[-1]} =~ ^-(o|M[FTQ])$ ]] || command+=(-x none)
    command+=("$argument")
  done
  exec "${launcher[@]}" "$hip_compiler" "${architectures[@]}" "${compile_flags[@]}" "${command[@]}" "${link_flags[@]}"
}
