// One spelling of the HIP API. The including header defines RS_API, RS_APIX and RS_CONSTANT to spell its names.
#include <roc_shmem/api/embedding.hpp>
#include <roc_shmem/api/forms.hpp>
#include <roc_shmem/api/layout_calls.hpp>

namespace rocshmem {
#include <roc_shmem/api/constants.inc>

// The functions are static, like the device state that they read. An unnamed namespace here would, under `using
// namespace rocshmem`, keep nvcc from finding the kernels in the program's own.
#include <roc_shmem/api/atomics.inc>
#include <roc_shmem/api/collectives.inc>
#include <roc_shmem/api/embedding.inc>
#include <roc_shmem/api/layouts.inc>
#include <roc_shmem/api/rma.inc>
#include <roc_shmem/api/runtime.inc>
#include <roc_shmem/api/streams.inc>
#include <roc_shmem/api/waits.inc>
}  // namespace rocshmem

#undef RS_API
#undef RS_APIX
#undef RS_CONSTANT
