/* Kernel launches from C++. */
#ifndef HIP_CPU_LAUNCH_H
#define HIP_CPU_LAUNCH_H

#include <type_traits>
#include <utility>

#include "hip_runtime_api.h"

namespace hip_cpu {

/* What stands between <<< and >>>. */
struct shape {
  shape(dim3 groups, dim3 items, size_t bytes = 0, hipStream_t queue = nullptr)
      : grid(groups), block(items), shared(bytes), stream(queue) {}
  dim3 grid, block;
  size_t shared;
  hipStream_t stream;
  hipEvent_t end = nullptr;
};

/* As on a GPU, the arguments travel as bytes, and are not destroyed where they arrive. */
template <class Kernel, class... Arguments>
hipError_t launch(const shape &where, Kernel kernel, Arguments... arguments) {
  const auto call = [=] { kernel(arguments...); };
  using Call = decltype(call);
  static_assert(alignof(Call) <= HIP_CPU_ARGUMENT_ALIGNMENT, "a kernel argument is too strictly aligned");
  return hip_cpu_launch([](void *copy) { (*static_cast<Call *>(copy))(); }, &call, sizeof call, where.grid, where.block,
                        where.shared, where.stream, where.end);
}

/* Launches a template or an overloaded kernel: the arguments choose the function. */
template <class ByName>
struct launcher_by_name {
  template <class... Arguments>
  void operator()(Arguments... arguments) const {
    launch(where, by_name, arguments...);
  }
  ByName by_name;
  shape where;
};

/* Launches a kernel whose parameters are known, so that arguments such as 0 and {1, 2} convert as in a call. */
template <class ByName, class... Parameters>
struct launcher {
  void operator()(Parameters... arguments) const { launch(where, kernel, arguments...); }

  /* A pointer knows nothing of default arguments, or of template arguments left to be deduced. */
  template <class... Arguments, std::enable_if_t<!std::is_invocable_v<void (*)(Parameters...), Arguments &...> &&
                                                     std::is_invocable_v<ByName, const Arguments &...>,
                                                 int> = 0>
  void operator()(Arguments... arguments) const {
    launch(where, by_name, arguments...);
  }

  void (*kernel)(Parameters...);
  ByName by_name;
  shape where;
};

/* Accepts only an expression that denotes one function. */
struct one_function {
  template <class... Parameters>
  auto operator()(void (*kernel)(Parameters...)) const -> void (*)(Parameters...) {
    return kernel;
  }
};

template <class ByName, class... Parameters>
launcher<ByName, Parameters...> make_launcher(void (*kernel)(Parameters...), ByName by_name, const shape &where) {
  return {kernel, by_name, where};
}

/* `kernel<<<...>>>` becomes a call of this. A set of overloads cannot be an argument, so it comes inside two lambdas:
   `probe` hands it to its own argument, and `by_name` calls it. */
template <class Probe, class ByName>
auto chevrons(Probe probe, ByName by_name, const shape &where) {
  if constexpr (std::is_invocable_v<Probe, one_function>) {
    return make_launcher(probe(one_function{}), by_name, where);
  } else {
    return launcher_by_name<ByName>{by_name, where};
  }
}

template <class... Parameters, size_t... I>
hipError_t launch_array(const shape &where, void (*kernel)(Parameters...), [[maybe_unused]] void **arguments,
                        std::index_sequence<I...>) {
  if (!kernel) return hip_cpu_fail(hipErrorInvalidDeviceFunction);
  if (sizeof...(I) > 0 && !arguments) return hip_cpu_fail(hipErrorInvalidValue);
  return launch(where, kernel, *static_cast<std::remove_reference_t<Parameters> *>(arguments[I])...);
}

}  // namespace hip_cpu

template <class... Parameters>
hipError_t hipLaunchKernel(void (*kernel)(Parameters...), dim3 grid, dim3 block, void **arguments, size_t shared = 0,
                           hipStream_t stream = nullptr) {
  return hip_cpu::launch_array({grid, block, shared, stream}, kernel, arguments,
                               std::index_sequence_for<Parameters...>{});
}

template <class... Parameters>
hipError_t hipExtLaunchKernel(void (*kernel)(Parameters...), dim3 grid, dim3 block, void **arguments, size_t shared,
                              hipStream_t stream, hipEvent_t start, hipEvent_t stop, int /* flags */) {
  hip_cpu::shape where = {grid, block, shared, stream};
  where.end = stop;
  const hipError_t error = start ? hipEventRecord(start, stream) : hipSuccess;
  return error != hipSuccess
             ? error
             : hip_cpu::launch_array(where, kernel, arguments, std::index_sequence_for<Parameters...>{});
}

template <class... Parameters>
hipError_t hipLaunchCooperativeKernel(void (*kernel)(Parameters...), dim3 grid, dim3 block, void **arguments,
                                      unsigned shared, hipStream_t stream) {
  const hipError_t error = hip_cpu_check_cooperative(grid);
  return error != hipSuccess ? error : hipLaunchKernel(kernel, grid, block, arguments, shared, stream);
}

#define HIP_KERNEL_NAME(...) __VA_ARGS__

/* roc_shmem-hip-rewrite turns <<<>>> into the same text. */
#define hipLaunchKernelGGL(kernel, grid, block, shared, stream, ...)                                    \
  ::hip_cpu::chevrons(                                                                                  \
      [&](auto hip_cpu_f) -> decltype(hip_cpu_f(kernel)) { return hip_cpu_f(kernel); },                 \
      [&](const auto &...hip_cpu_a) -> decltype(kernel(hip_cpu_a...)) { return kernel(hip_cpu_a...); }, \
      ::hip_cpu::shape(grid, block, shared, stream))(__VA_ARGS__)

#endif
