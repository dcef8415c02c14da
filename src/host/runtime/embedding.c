/* What frameworks call: starting a job from attributes, and giving modules the device state. */
#include <roc_shmem/embedding.h>
#include <string.h>

#include "common/job.h"
#include "device/kernels/kernels.h"
#include "host/bootstrap/hub.h"
#include "host/call.h"
#include "host/checker/checker.h"
#include "host/gpu/context_address.h"
#include "host/gpu/launches.h"
#include "host/gpu/units.h"
#include "host/memory/globals.h"
#include "transport/copy.h"
#include "transport/local/gpu.h"

/* These calls log their errors and return them, in any job. */
#define REFUSE(...) (entry_.returns_errors = true, (int)rs_set_error(RS_ERROR_ARGUMENT, __VA_ARGS__))

int roc_shmem_host_get_unique_id(const char *call, void *id) {
  RS_BEGIN_WITH_STATUS(call);
  if (!id) return REFUSE("the id is null");
  struct rs_settings settings;
  struct rs_job_id made;
  if (rs_default_job.phase != RS_RUNNING) rs_globals_try_to_move();
  RS_TRY(rs_settings_read(&settings, RS_FAILURE_EXIT));
  RS_TRY(rs_hub_start(settings.bootstrap_interface, &made));
  memset(id, 0, ROC_SHMEM_UNIQUE_ID_BYTES);
  memcpy(id, &made, sizeof made);
  return 0;
}

int roc_shmem_host_check_id_arguments(const char *call, int rank, int size, const void *id, const void *attributes) {
  RS_BEGIN(call);
  if (!id || !attributes) return REFUSE("the id, or the place for the result, is null");
  if (rank < 0 || rank >= size) return REFUSE("rank %d is out of range for a job of %d", rank, size);
  if (memcmp(id, RS_JOB_ID_MARK, sizeof RS_JOB_ID_MARK) != 0)
    return REFUSE("the id was not made by get_uniqueid of this version; pass on all %d bytes of one that was",
                  ROC_SHMEM_UNIQUE_ID_BYTES);
  return 0;
}

int roc_shmem_host_init_by(const char *call, unsigned method, const struct rs_init_options *options) {
  RS_BEGIN(call);
  if (!options) return REFUSE("the attributes are null");
  struct rs_init_options used = *options;
  if (method == RS_INIT_WITH_MPI_COMM)
    used.unique_id = NULL;
  else if (method != RS_INIT_WITH_UNIQUEID)
    return REFUSE("the flags are %u; use INIT_WITH_MPI_COMM or INIT_WITH_UNIQUEID", method);
  else if (roc_shmem_host_check_id_arguments(call, used.rank, used.size, used.unique_id, options))
    return 1;
  used.flags |= RS_INIT_HAS_STATUS | RS_INIT_NAMES_JOB;
  return roc_shmem_host_init(call, &used);
}

int roc_shmem_host_attach_module(const char *call, int error, void *state, size_t bytes, void *stream) {
  RS_ENTER(call, RS_JOB_DEFAULT, rs_status());
  if (rs_hip_tried((hipError_t)error) != hipSuccess || bytes > sizeof(struct rs_device_state))
    return REFUSE("the module has no %s (%s); link it against this library's librocshmem_device_<gfx>.bc",
                  RS_MODULE_STATE, error ? hipGetErrorString((hipError_t)error) : "it is a later version's");
  RS_TRY(rs_require_gpu(job));
  rs_checker_note_code(RS_UNCHECKED_UNIT);
  /* HIP's default streams would put the copy behind a kernel that may be waiting for this module's. */
  if (stream) return RS_HIP_STATUS(hipMemcpyAsync(state, job->device->state, bytes, hipMemcpyHostToDevice, stream));
  rs_copy_with_hip(job, state, job->device->state, bytes);
  return 0;
}

int roc_shmem_host_device(const char *call, rs_job_handle handle) {
  if (handle == RS_JOB_DEFAULT && rs_default_job.phase != RS_RUNNING) return -1;
  RS_ENTER_JOB(call, handle, -1);
  return job->gpu->is_open ? job->gpu->device : -1;
}

int roc_shmem_host_stream_mark(uint32_t *mark, void *stream) { return (int)rs_enqueue_mark(mark, stream); }

void *roc_shmem_host_context_address(const char *call) {
  if (rs_default_job.phase != RS_RUNNING) return RS_CONTEXT_DEFAULT;
  RS_ENTER(call, RS_JOB_DEFAULT, NULL);
  if (!job->device && rs_units_attach(RS_NO_ERROR)) return NULL;
  /* It is how a module that is linked against the bitcode finds the state. */
  rs_checker_note_code(RS_UNCHECKED_UNIT);
  return job->device ? rs_context_address(job) : RS_CONTEXT_DEFAULT;
}
