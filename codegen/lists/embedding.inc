// Starting on an MPI communicator or from a unique id, failures, and modules that are linked against the bitcode.

using RS_API(uniqueid_t) = detail::UniqueId;
using RS_API(init_attr_t) = detail::InitAttributes;
constexpr unsigned RS_CONSTANT(INIT_WITH_MPI_COMM) = RS_INIT_WITH_MPI_COMM;
constexpr unsigned RS_CONSTANT(INIT_WITH_UNIQUEID) = RS_INIT_WITH_UNIQUEID;

static inline int RS_API(get_uniqueid)(detail::UniqueId *uid) { return roc_shmem_host_get_unique_id(__func__, uid); }

static inline int RS_API(set_attr_uniqueid_args)(int rank, int nranks, const detail::UniqueId *uid,
                                                 detail::InitAttributes *attr) {
  const int error = roc_shmem_host_check_id_arguments(__func__, rank, nranks, uid, attr);
  if (!error) *attr = {rank, nranks, *uid, nullptr};
  return error;
}

static inline int RS_API(init_attr)(unsigned flags, const detail::InitAttributes *attr) {
  if (!attr) return roc_shmem_host_init_by(__func__, flags, nullptr);
  const rs_init_options options = {RS_INIT_USES_HIP, attr->mpi_comm, attr->uid.data(),
                                   attr->rank,       attr->nranks,   nullptr};
  return roc_shmem_host_init_by(__func__, flags, &options);
}

static inline const char *RS_API(failure)() { return roc_shmem_host_failure(RS_JOB_DEFAULT); }
static inline int RS_API(failed_pe)() { return roc_shmem_host_failed_pe(RS_JOB_DEFAULT); }
static inline void RS_API(fail)(const char *cause) { roc_shmem_host_fail(__func__, RS_JOB_DEFAULT, cause); }
static RS_BOTH int RS_API(has_failed)() {
  return RS_EITHER(detail::device::has_failed(), !!roc_shmem_host_failure(RS_JOB_DEFAULT));
}

// Gives a loaded hipModule_t the library's state, in stream order or, with a null stream, before it returns. It is a
// template because only the amd platform has modules.
template <class Module>
static inline int RS_API(hipmodule_init)(Module module, hipStream_t stream = nullptr) {
  void *state = nullptr;
  size_t bytes = 0;
  const hipError_t error = hipModuleGetGlobal(&state, &bytes, module, RS_MODULE_STATE);
  return roc_shmem_host_attach_module(__func__, error, state, bytes, stream);
}
