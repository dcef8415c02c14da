# shellcheck shell=bash disable=SC2154
# Drives nvcc, which passes on the options that it does not know to the host's compiler.

compile_hip() {
  local argument target command=() language=() objects=()
  for target in "${gpu_targets[@]}"; do command+=(-gencode "arch=compute_${target#sm_},code=$target"); done
  for argument in "${compile_flags[@]}" "$@" "${link_flags[@]}"; do
    case $argument in
      -fgpu-rdc | --hip-link | --offload-arch=*) ;;
      -Werror) command+=(-Werror all-warnings -Xcompiler -Werror) ;;
      -std=gnu++*) command+=("${argument/gnu/c}") ;;
      *)
        # nvcc has one language for all its sources, so objects go straight to the linker.
        if [[ $argument != -* && $argument =~ \.(o|a|so)$ && ! ${command[-1]} =~ ^-(o|M[FTQ])$ ]]; then
          objects+=("$argument")
        else
          command+=("$argument")
        fi
        ! is_hip_source "$argument" || language=(-x cu)
        ;;
    esac
  done
  ((${#language[@]} == 0)) || objects=("${objects[@]/#/-Xlinker=}")
  # The header defines many functions that a program leaves unused (177), and those for long double have a
  # device side that only the host's callers bring into being (20208).
  exec "${launcher[@]}" "$hip_compiler" -forward-unknown-to-host-compiler -cudart shared --expt-relaxed-constexpr \
    -diag-suppress 177,20208 "${language[@]}" "${objects[@]}" "${command[@]}"
}
