# shellcheck shell=bash disable=SC2034,SC2154
# What both compiler wrappers know about this build. They set `prefix` first.

c_compiler=${ROC_SHMEM_CC:-@CMAKE_C_COMPILER@}
hip_compiler=${ROC_SHMEM_HIPCC:-@hip_compiler@}
gpu_targets=${GPU_TARGETS:-@wrapper_gpu_targets@}
read -ra gpu_targets <<<"${gpu_targets//[,;]/ }"
read -ra compile_flags <<<"@wrapper_compile_flags@ @wrapper_sanitize_flags@"
read -ra link_flags <<<"@wrapper_link_flags@ -lm -lpthread"
compile_flags=("-I$prefix/include"{/roc_shmem/standard,,/roc_shmem/platform} "${compile_flags[@]}")
link_flags=("-L$prefix/lib" "-Wl,-rpath,$prefix/lib" -lroc_shmem "${link_flags[@]}")

# Sets `arguments` to the user's, and `launcher` to what runs the command or shows it.
read_arguments() {
  local argument has_input=false
  arguments=()
  launcher=()
  for argument; do
    case $argument in
      --showme | -showme) launcher=(echo) has_input=true ;;
      --showme:compile) echo "${compile_flags[*]}" && exit ;;
      --showme:link) echo "${link_flags[*]}" && exit ;;
      -c | -E | -S | -M | -MM | -fsyntax-only) link_flags=() arguments+=("$argument") ;;
      -?*) arguments+=("$argument") ;;
      *) has_input=true arguments+=("$argument") ;;
    esac
  done
  $has_input || link_flags=()
}
