# shellcheck shell=bash disable=SC2034
# What the project's commands share: installing packages, choosing a platform, building, and summing up benchmarks.

root=$(readlink -f "$(dirname "${BASH_SOURCE[0]}")/../..")

build_packages=(g++ cmake ninja-build libucx-dev libfabric-dev libopenmpi-dev openmpi-bin libpmix-dev libboost-context-dev)
amd_packages=(hipcc libamdhip64-dev rocm-device-libs librocm-smi-dev)
test_packages=(iproute2 nftables util-linux git pkg-config dpkg-dev file binutils jq spin clang libclang-rt-dev mpich)

as_root() {
  if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

# Installs those of the Debian packages that are missing.
install_packages() {
  local package missing=()
  if ! command -v dpkg-query >/dev/null; then
    echo "This is not Debian or Ubuntu; assuming that the equivalents of these are installed: $*"
    return
  fi
  for package; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  if ((EUID != 0)) && ! command -v sudo >/dev/null; then
    echo "These packages are missing, and there is no sudo. As root, run: apt-get install ${missing[*]}" >&2
    exit 1
  fi
  echo "Installing ${missing[*]}"
  as_root apt-get update -qq || echo "apt-get update failed; trying the package lists as they are"
  as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
}

# Sets `platform` (PLATFORM overrides it) and `build`, and installs what building needs, and the packages given.
prepare() {
  local packages=("${build_packages[@]}" "$@")
  if [[ -n ${PLATFORM:-} ]]; then
    platform=$PLATFORM
    echo "Using the $platform platform, as PLATFORM asks."
  elif [[ -e /dev/kfd ]]; then
    platform=amd
    echo "Using the AMD GPU."
  else
    platform=cpu
    echo "No AMD GPU found: using the cpu platform, which runs the same kernels on CPU cores."
  fi
  # AMD's own ROCm packages serve as well as Debian's.
  [[ $platform != amd || -x ${ROCM_PATH:-/opt/rocm}/bin/hipcc ]] || packages+=("${amd_packages[@]}")
  install_packages "${packages[@]}"
  build=$root/build/$platform
}

# configure FOLDER [cmake options]
configure() {
  cmake -S "$root" -B "$1" -G Ninja --log-level=WARNING "${@:2}" >/dev/null
}

# build_targets FOLDER [targets]
build_targets() {
  ninja -C "$1" -j "$(nproc)" "${@:2}"
}

# summarize FOLDER: prints medians, spread and ratios of the benchmarks' samples.csv there, and writes summary.csv.
summarize() {
  LC_ALL=C sort -t, -k1,1 -k2,2 -k3,3n -k4,4 -k5,5g "$1/samples.csv" | awk -f "$root/bench/summarize.awk" -v csv="$1/summary.csv"
}

# Tests that build the project again, or mostly wait. scripts/test leaves them to .ci/run.
slow_tests='^(launchers\..*|install|fuzz\..*|python\.(torch|torch_backend|processes|examples|ep)|jobs\.recovery\.ofi'
slow_tests+='|device\.(checked|cluster_host_heap\..*|programs\.(eight_pes|no_clique))|network\.round_trips\..*'
slow_tests+='|survival\.(ofi_rdma|hooks\.late_rank)|lifetime\.stopped_pe'
slow_tests+='|soak\.mixed|trace\.timeline|jobs\.lifetimes\.ofi|faults\.failures\.pause_near_the_timeout\..*|clients\.(roots|mpi_compiler))$'
