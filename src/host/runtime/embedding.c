/* What frameworks call: starting a job from attributes, and giving modules the device state. */
#include <roc_shmem/embedding.h>
#include <string.h>

#include "common/settings.h"
#include "device/kernels/kernels.h"
#include "host/bootstrap/hub.h"
#include "host/call.h"
#include "host/checker/checker.h"
#include "host/gpu/context_address.h"
#include "host/gpu/device.h"
#include "host/gpu/units.h"
#include "host/memory/globals.h"
#include "host/runtime/runtime.h"
#include "transport/copy.h"
#include "transport/local/gpu.h"

/* For calls that come before init, where RS_ENTER would refuse them. */
#define NAME_CALL(call)                                                           \
  __attribute__((cleanup(rs_leave))) const struct rs_entry entry_ = {rs_call, 0}; \
  rs_call = call

#define REFUSE(...) (rs_warn(__VA_ARGS__), 1)

int roc_shmem_host_get_unique_id(const char *call, void *id) {
  NAME_CALL(call);
  if (!id) return REFUSE("the id is null");
  if (rs_phase != RS_RUNNING) {
    rs_globals_try_to_move();
    rs_settings_read();
  }
  struct rs_job_id made;
  if (!rs_hub_start(&made)) return 1;
  memset(id, 0, ROC_SHMEM_UNIQUE_ID_BYTES);
  memcpy(id, &made, sizeof made);
  return 0;
}

int roc_shmem_host_check_id_arguments(const char *call, int rank, int size, const void *id, const void *attributes) {
  NAME_CALL(call);
  if (!id || !attributes) return REFUSE("the id or the attributes are null");
  if (rank < 0 || rank >= size) return REFUSE("rank %d is out of range for a job of %d", rank, size);
  if (memcmp(id, RS_JOB_ID_MARK, sizeof RS_JOB_ID_MARK) != 0)
    return REFUSE("the id was not made by get_uniqueid of this version; pass on all %d bytes of one that was",
                  ROC_SHMEM_UNIQUE_ID_BYTES);
  return 0;
}

int roc_shmem_host_init_by(const char *call, unsigned method, const struct rs_init_options *options) {
  NAME_CALL(call);
  if (!options) return REFUSE("the attributes are null");
  struct rs_init_options used = *options;
  if (method == RS_INIT_WITH_MPI_COMM)
    used.unique_id = NULL;
  else if (method != RS_INIT_WITH_UNIQUEID)
    return REFUSE("the flags are %u; use INIT_WITH_MPI_COMM or INIT_WITH_UNIQUEID", method);
  else if (roc_shmem_host_check_id_arguments(call, used.rank, used.size, used.unique_id, options))
    return 1;
  return rs_runtime_init(call, &(struct rs_init_request){.options = used, .names_job = true});
}

int roc_shmem_host_attach_module(const char *call, int error, void *state, size_t bytes, void *stream) {
  RS_ENTER(call);
  if (rs_hip_tried((hipError_t)error) != hipSuccess || bytes > sizeof(struct rs_device_state))
    return REFUSE("the module has no %s (%s); link it against this library's librocshmem_device_<gfx>.bc",
                  RS_MODULE_STATE, error ? hipGetErrorString((hipError_t)error) : "it is a later version's");
  if (!rs_device_is_started()) rs_units_attach(true);
  rs_checker_note_code((struct rs_checked_code){.has_unchecked = true});
  /* HIP's default streams would put the copy behind a kernel that may be waiting for this module's. */
  if (stream)
    RS_HIP(hipMemcpyAsync(state, rs_device_start(), bytes, hipMemcpyHostToDevice, stream));
  else
    rs_copy_with_hip(state, rs_device_start(), bytes);
  return 0;
}

int roc_shmem_host_device(void) { return rs_gpu.is_open ? rs_gpu.device : -1; }

int roc_shmem_host_stream_mark(uint32_t *mark, void *stream) { return (int)rs_enqueue_mark(mark, stream); }

void *roc_shmem_host_context_address(const char *call) {
  if (rs_phase != RS_RUNNING) return RS_CONTEXT_DEFAULT;
  RS_ENTER(call);
  if (!rs_device_is_started()) rs_units_attach(true);
  /* It is how a module that is linked against the bitcode finds the state. */
  rs_checker_note_code((struct rs_checked_code){.has_unchecked = true});
  return rs_device_is_started() ? rs_context_address(rs_device_start()) : RS_CONTEXT_DEFAULT;
}
