/* The host calls of <nvshmem.h> that have no twin in another spelling. They are both C and C++. */
#ifndef ROC_SHMEM_NVSHMEM_HOST_CALLS_H
#define ROC_SHMEM_NVSHMEM_HOST_CALLS_H

enum { NVSHMEMX_INIT_WITH_MPI_COMM = 2, NVSHMEMX_INIT_WITH_SHMEM = 4, NVSHMEMX_INIT_WITH_UNIQUEID = 8 };
enum {
  NVSHMEM_STATUS_NOT_INITIALIZED,
  NVSHMEM_STATUS_IS_BOOTSTRAPPED,
  NVSHMEM_STATUS_IS_INITIALIZED,
  NVSHMEM_STATUS_LIMITED_MPG,
  NVSHMEM_STATUS_FULL_MPG
};
enum { NVSHMEMX_SUCCESS, RS_NVSHMEM_INIT = RS_INIT_USES_HIP | RS_INIT_GPU_BY_RANK };

typedef struct {
  char internal[ROC_SHMEM_UNIQUE_ID_BYTES];
} nvshmemx_uniqueid_t;
typedef struct {
  void *mpi_comm; /* the address of an MPI_Comm */
  const nvshmemx_uniqueid_t *id;
  int rank, nranks;
} nvshmemx_init_attr_t;
/* clang-format off */
#define NVSHMEMX_UNIQUEID_INITIALIZER {{0}}
#define NVSHMEMX_INIT_ATTR_INITIALIZER {NULL, NULL, 0, 0}
#define NVSHMEM_TEAM_CONFIG_INITIALIZER {0}
/* clang-format on */

static inline int rs_nvshmem_init(const char *call, unsigned flags) {
  const struct rs_init_options options = {RS_NVSHMEM_INIT | flags, NULL, NULL, 0, 0, NULL};
  return roc_shmem_host_init(call, &options);
}
static inline void nvshmem_init(void) { rs_nvshmem_init(__func__, 0); }
static inline int nvshmem_init_thread(int requested, int *provided) {
  if (provided) *provided = NVSHMEM_THREAD_MULTIPLE;
  return rs_nvshmem_init(__func__,
                         RS_INIT_HAS_STATUS | (requested >= NVSHMEM_THREAD_MULTIPLE ? RS_INIT_THREAD_MULTIPLE : 0));
}
static inline int nvshmemx_init_attr(unsigned flags, const nvshmemx_init_attr_t *attr) {
  if (!flags || flags == NVSHMEMX_INIT_WITH_SHMEM) return rs_nvshmem_init(__func__, RS_INIT_HAS_STATUS);
  if (!attr) return roc_shmem_host_init_by(__func__, flags, NULL);
  const struct rs_init_options options = {RS_NVSHMEM_INIT, attr->mpi_comm, attr->id, attr->rank, attr->nranks, NULL};
  if (flags == NVSHMEMX_INIT_WITH_MPI_COMM) return roc_shmem_host_init_by(__func__, RS_INIT_WITH_MPI_COMM, &options);
  return roc_shmem_host_init_by(
      __func__, flags == NVSHMEMX_INIT_WITH_UNIQUEID ? (unsigned)RS_INIT_WITH_UNIQUEID : flags, &options);
}
#define nvshmemx_hostlib_init_attr nvshmemx_init_attr
#define nvshmemx_hostlib_finalize nvshmem_finalize
static inline int nvshmemx_init_status(void) {
  return roc_shmem_host_initialized() ? NVSHMEM_STATUS_IS_INITIALIZED : NVSHMEM_STATUS_NOT_INITIALIZED;
}
static inline int nvshmemx_get_uniqueid(nvshmemx_uniqueid_t *id) { return roc_shmem_host_get_unique_id(__func__, id); }
/* The id is read, and checked, by nvshmemx_init_attr. */
static inline int nvshmemx_set_attr_uniqueid_args(int rank, int nranks, const nvshmemx_uniqueid_t *id,
                                                  nvshmemx_init_attr_t *attr) {
  if (!attr) return roc_shmem_host_check_id_arguments(__func__, rank, nranks, id, attr);
  attr->id = id, attr->rank = rank, attr->nranks = nranks;
  return 0;
}
static inline int nvshmemx_set_attr_mpi_comm_args(void *mpi_comm, nvshmemx_init_attr_t *attr) {
  if (!attr) return roc_shmem_host_init_by(__func__, 0, NULL);
  attr->mpi_comm = mpi_comm;
  return 0;
}
static inline void nvshmemx_vendor_get_version_info(int *major, int *minor, int *patch) {
  *major = NVSHMEM_VENDOR_MAJOR_VERSION, *minor = NVSHMEM_VENDOR_MINOR_VERSION, *patch = NVSHMEM_VENDOR_PATCH_VERSION;
}

/* Any buffer may be the local side of a transfer, so registering one has nothing to do. */
static inline int nvshmemx_buffer_register(void *addr, size_t length) { return !addr || !length; }
static inline int nvshmemx_buffer_unregister(void *addr) { return !addr; }
static inline void nvshmemx_buffer_unregister_all(void) {}
static inline void *nvshmemx_buffer_register_symmetric(void *buffer, size_t size, int flags) {
  return (void)flags, roc_shmem_host_register(__func__, RS_JOB_DEFAULT, buffer, size) ? NULL : buffer;
}
static inline int nvshmemx_buffer_unregister_symmetric(void *buffer, size_t size) {
  return (void)size, roc_shmem_host_unregister(__func__, RS_JOB_DEFAULT, buffer);
}

static inline void nvshmemx_signal_op_on_stream(uint64_t *sig_addr, uint64_t signal, int sig_op, int pe,
                                                hipStream_t stream) {
  roc_shmem_host_stream_put(__func__, NULL, NULL, NULL, 0, 1, sig_addr, signal, sig_op, pe, RS_BLOCKING, stream);
}
#define RS_NVSHMEM_MEETING(name, kind)                                                                             \
  static inline int name(nvshmem_team_t team, hipStream_t stream) {                                                \
    const struct rs_collective call = {kind, RS_BYTES, team, NULL, NULL, 0, 1, 0, 1, 1, {NULL, NULL, NULL, NULL}}; \
    return roc_shmem_host_stream_collective(__func__, &call, stream);                                              \
  }
RS_NVSHMEM_MEETING(nvshmemx_barrier_on_stream, RS_BARRIER)
RS_NVSHMEM_MEETING(nvshmemx_team_sync_on_stream, RS_SYNC)
RS_NVSHMEM_MEETING(nvshmemx_sync_on_stream, RS_SYNC)

static inline int nvshmemx_collective_launch_query_gridsize(const void *func, dim3 block, void **args, size_t shared,
                                                            int *gridsize) {
  *gridsize = roc_shmem_host_resident_groups(__func__, func, (size_t)block.x * block.y * block.z, shared);
  return (void)args, *gridsize <= 0;
}

#ifdef __cplusplus
template <class Kernel>
static inline int nvshmemx_collective_launch(Kernel *func,
#else
static inline int nvshmemx_collective_launch(const void *func,
#endif
                                             dim3 grid, dim3 block, void **args, size_t shared, hipStream_t stream) {
  const int most =
      roc_shmem_host_resident_groups(__func__, (const void *)func, (size_t)block.x * block.y * block.z, shared);
  if (!grid.x) grid.x = (unsigned)most, grid.y = grid.z = 1;
  if (!roc_shmem_host_grids_fit(__func__, (size_t)grid.x * grid.y * grid.z, most)) return 1;
  /* As with NVSHMEM, the kernel may synchronize its grid through cooperative groups. */
  roc_shmem_host_check_launch(__func__, hipLaunchCooperativeKernel(func, grid, block, args, (unsigned)shared, stream));
  return 0;
}

#ifndef __cplusplus
/* HIP has these from codegen/lists/nvshmem.inc. */
static inline int nvshmem_barrier(nvshmem_team_t team) {
  return roc_shmem_host_collective(__func__,
                                   &(struct rs_collective){.kind = RS_BARRIER, .type = RS_BYTES, .team = team});
}
static inline int nvshmem_sync(nvshmem_team_t team) {
  return roc_shmem_host_collective(__func__, &(struct rs_collective){.kind = RS_SYNC, .type = RS_BYTES, .team = team});
}
static inline int nvshmem_team_sync(nvshmem_team_t team) { return nvshmem_sync(team); }
static inline void nvshmem_fence(void) { roc_shmem_host_fence(__func__, RS_CONTEXT_DEFAULT); }
static inline void *nvshmem_ptr(const void *dest, int pe) {
  return roc_shmem_host_pointer(__func__, RS_TEAM_WORLD, dest, pe);
}
static inline void *nvshmemx_mc_ptr(nvshmem_team_t team, const void *ptr) { return (void)team, (void)ptr, NULL; }
#elif defined(__HIP_PLATFORM_CPU__)
/* This platform needs a kernel's type to call it, so a cast in front of the first argument is dropped. */
#define RS_SECOND(first, second, ...) second
#define RS_PICK(...) RS_SECOND(__VA_ARGS__, , )
#define RS_NO_CAST(...)
#define RS_IF_CAST(...) , RS_NO_CAST,
#define RS_RESCAN(...) __VA_ARGS__
#define nvshmemx_collective_launch(func, ...) \
  nvshmemx_collective_launch(RS_RESCAN(RS_PICK(RS_IF_CAST func) func), __VA_ARGS__)
#endif

#endif
