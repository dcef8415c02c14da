// Stream-ordered host calls, and collective launch. Only `g` waits for the GPU, and the others may be captured.

#define RS_API_STREAM_TRANSFERS(HEAD, N, M, T, size, nbi, completion)                                                  \
  HEAD()                                                                                                               \
  inline void RS_API(N##put##M##nbi##_on_stream)(T * dest, const T *source, size_t nelems, int pe,                     \
                                                 hipStream_t stream) {                                                 \
    roc_shmem_host_stream_put(__func__, nullptr, dest, source, nelems, size, nullptr, 0, 0, pe, completion, stream);   \
  }                                                                                                                    \
  HEAD()                                                                                                               \
  inline void RS_API(N##get##M##nbi##_on_stream)(T * dest, const T *source, size_t nelems, int pe,                     \
                                                 hipStream_t stream) {                                                 \
    roc_shmem_host_stream_get(__func__, nullptr, dest, source, nelems, size, pe, completion, stream);                  \
  }                                                                                                                    \
  HEAD()                                                                                                               \
  inline void RS_API(N##put##M##_signal##nbi##_on_stream)(T * dest, const T *source, size_t nelems,                    \
                                                          uint64_t *sig_addr, uint64_t signal, int sig_op, int pe,     \
                                                          hipStream_t stream) {                                        \
    roc_shmem_host_stream_put(__func__, nullptr, dest, source, nelems, size, sig_addr, signal, sig_op, pe, completion, \
                              stream);                                                                                 \
  }
#define RS_API_STREAM_MOVE(HEAD, name, T, kind)                                                                    \
  RS_FORM(HEAD, RS_HOST, int, name##_on_stream, (RS_API_BUFFERS(T), size_t nelems, hipStream_t stream), (enqueue), \
          detail::describe<RS_VALUE(HEAD, T)>(kind, team, dest, source, nelems), stream)
#define RS_API_STREAM_CALLS(HEAD, N, T, M)                                                                       \
  RS_API_STREAM_TRANSFERS(HEAD, N, M, T, detail::size_of<RS_VALUE(HEAD, T)>, , RS_BLOCKING)                      \
  RS_FORM(HEAD, RS_HOST, int, N##alltoallv##M##_on_stream,                                                       \
          (rs_team_handle team, T * dest, const size_t *dest_nelems, const size_t *dest_displs, const T *source, \
           const size_t *source_nelems, const size_t *source_displs, hipStream_t stream),                        \
          (enqueue_alltoallv<RS_VALUE(HEAD, T)>), team, dest, source,                                            \
          {dest_nelems, dest_displs, source_nelems, source_displs}, stream)                                      \
  RS_API_STREAM_TRANSFERS(HEAD, N, M, T, detail::size_of<RS_VALUE(HEAD, T)>, _nbi, RS_NONBLOCKING)               \
  RS_API_STREAM_MOVE(HEAD, N##collect##M, T, RS_COLLECT)                                                         \
  RS_API_STREAM_MOVE(HEAD, N##fcollect##M, T, RS_FCOLLECT)                                                       \
  RS_API_STREAM_MOVE(HEAD, N##alltoall##M, T, RS_ALLTOALL)                                                       \
  RS_FORM(HEAD, RS_HOST, int, N##broadcast##M##_on_stream,                                                       \
          (RS_API_BUFFERS(T), size_t nelems, int pe_root, hipStream_t stream), (enqueue),                        \
          detail::describe<RS_VALUE(HEAD, T)>(RS_BROADCAST_TO_OTHERS, team, dest, source, nelems, pe_root), stream)
RS_FOR_TYPES(RS_TEMPLATE, RS_HIP_TYPES, RS_API_STREAM_CALLS, )
RS_API_STREAM_CALLS(RS_PLAIN, , void, mem)

#define RS_API_STREAM_STRIDED(HEAD, name, T, size, is_put)                                                      \
  RS_FORM(HEAD, RS_HOST, void, name##_on_stream,                                                                \
          (T * dest, const T *source, ptrdiff_t dst, ptrdiff_t sst, size_t nelems, int pe, hipStream_t stream), \
          (enqueue_strided), is_put, dest, source, {dst, sst, 1, nelems, size}, pe, stream)
#define RS_API_STREAM_ELEMENTS(HEAD, N, T, ...)                                                                 \
  RS_API_STREAM_STRIDED(HEAD, N##iput, T, sizeof(RS_VALUE(HEAD, T)), true)                                      \
  RS_API_STREAM_STRIDED(HEAD, N##iget, T, sizeof(RS_VALUE(HEAD, T)), false)                                     \
  RS_FORM(HEAD, RS_HOST, void, N##p_on_stream, (T * dest, RS_VALUE(HEAD, T) value, int pe, hipStream_t stream), \
          (enqueue_value), dest, value, pe, stream)                                                             \
  RS_FORM(HEAD, RS_HOST, RS_VALUE(HEAD, T), N##g_on_stream, (const T *source, int pe, hipStream_t stream),      \
          (value_after<RS_VALUE(HEAD, T)>), source, pe, stream)
#define RS_API_STREAM_SIZED(bits, bytes, ...)                                     \
  RS_API_STREAM_TRANSFERS(RS_TEMPLATE, , bits, void, bytes, , RS_BLOCKING)        \
  RS_API_STREAM_TRANSFERS(RS_TEMPLATE, , bits, void, bytes, _nbi, RS_NONBLOCKING) \
  RS_API_STREAM_STRIDED(RS_TEMPLATE, iput##bits, void, bytes, true)               \
  RS_API_STREAM_STRIDED(RS_TEMPLATE, iget##bits, void, bytes, false)
RS_HIP_WAIT_TYPES(RS_FOR_TYPE, RS_TEMPLATE, RS_API_STREAM_ELEMENTS, )
RS_FOR_TYPES(RS_TEMPLATE, RS_SMALL_FLOAT_TYPES, RS_API_STREAM_ELEMENTS, )
RS_ELEMENT_SIZES(RS_API_STREAM_SIZED, )

#define RS_API_STREAM_REDUCTION(HEAD, name, T, op, kind)                                                      \
  RS_FORM_PAIR(HEAD, RS_HOST, int, name##_on_stream, (RS_API_BUFFERS(T), size_t nreduce, hipStream_t stream), \
               (enqueue_reduction<kind, op, T>), team, dest, source, nreduce, stream)
#define RS_API_STREAM_REDUCTIONS(HEAD, N, T, name, op)             \
  RS_API_STREAM_REDUCTION(HEAD, N##name##reduce, T, op, RS_REDUCE) \
  RS_API_STREAM_REDUCTION(HEAD, N##name##reduce_scatter, T, op, RS_REDUCE_SCATTER)
#define RS_API_STREAM_SCANS(HEAD, N, T, ...)                            \
  RS_API_STREAM_REDUCTION(HEAD, N##sum_inscan, T, RS_OP_SUM, RS_INSCAN) \
  RS_API_STREAM_REDUCTION(HEAD, N##sum_exscan, T, RS_OP_SUM, RS_EXSCAN)
RS_API_EACH_REDUCTION(RS_API_STREAM_REDUCTIONS)
RS_FOR_TYPES(RS_TEMPLATE, RS_HIP_ARITHMETIC_TYPES, RS_API_STREAM_SCANS, )

#define RS_API_STREAM_NORM(HEAD, N, T, ...)                                                                       \
  RS_FORM(HEAD, RS_HOST, int, N##sum_reduce_rmsnorm_on_stream,                                                    \
          (rs_team_handle team, T * dest, T * residual_dest, const T *source, const T *residual, const T *weight, \
           size_t rows, size_t row_length, float epsilon, hipStream_t stream),                                    \
          (enqueue_norm<T>), team, dest, residual_dest, source, residual, weight, rows, row_length, epsilon, stream)
RS_FOR_TYPE(float, float, RS_TEMPLATE, RS_API_STREAM_NORM, )
RS_FOR_TYPES(RS_TEMPLATE, RS_SMALL_FLOAT_TYPES, RS_API_STREAM_NORM, )

#define RS_API_STREAM_WAIT(HEAD, N, T, ...)                                                                      \
  RS_FORM(HEAD, RS_HOST, void, N##wait_until_on_stream,                                                          \
          (T * ivar, int cmp, RS_VALUE(HEAD, T) value, hipStream_t stream), (enqueue_wait<T>), ivar, cmp, value, \
          stream)                                                                                                \
  RS_FORM(HEAD, RS_HOST, void, N##wait_until_all_on_stream,                                                      \
          (T * ivars, size_t nelems, const int *status, int cmp, RS_VALUE(HEAD, T) value, hipStream_t stream),   \
          (enqueue_wait_all<RS_VALUE(HEAD, T)>), ivars, nelems, status, cmp, &value, false, stream)              \
  RS_FORM(HEAD, RS_HOST, void, N##wait_until_all_vector_on_stream,                                               \
          (T * ivars, size_t nelems, const int *status, int cmp, const T *values, hipStream_t stream),           \
          (enqueue_wait_all<RS_VALUE(HEAD, T)>), ivars, nelems, status, cmp, values, true, stream)
RS_FOR_TYPES(RS_TEMPLATE, RS_HIP_WAIT_TYPES, RS_API_STREAM_WAIT, )

static inline void RS_API(barrier_on_stream)(rs_team_handle team, hipStream_t stream) {
  detail::enqueue(__func__, detail::describe<void>(RS_BARRIER, team), stream);
}
static inline void RS_API(team_sync_on_stream)(rs_team_handle team, hipStream_t stream) {
  detail::enqueue(__func__, detail::describe<void>(RS_SYNC, team), stream);
}
static inline void RS_API(barrier_all_on_stream)(hipStream_t stream) {
  detail::enqueue(__func__, detail::describe<void>(RS_BARRIER, RS_TEAM_WORLD), stream);
}
static inline void RS_API(sync_all_on_stream)(hipStream_t stream) {
  detail::enqueue(__func__, detail::describe<void>(RS_SYNC, RS_TEAM_WORLD), stream);
}
static inline void RS_API(quiet_on_stream)(hipStream_t stream) { roc_shmem_host_stream_quiet(__func__, stream); }
static inline void RS_API(signal_set_on_stream)(uint64_t *sig_addr, uint64_t signal, int pe, hipStream_t stream) {
  roc_shmem_host_stream_put(__func__, nullptr, nullptr, nullptr, 0, 1, sig_addr, signal, RS_SIGNAL_SET, pe, RS_BLOCKING,
                            stream);
}
static inline void RS_API(signal_add_on_stream)(uint64_t *sig_addr, uint64_t signal, int pe, hipStream_t stream) {
  roc_shmem_host_stream_put(__func__, nullptr, nullptr, nullptr, 0, 1, sig_addr, signal, RS_SIGNAL_ADD, pe, RS_BLOCKING,
                            stream);
}
static inline void RS_API(signal_wait_until_on_stream)(uint64_t *sig_addr, int cmp, uint64_t value,
                                                       hipStream_t stream) {
  roc_shmem_host_stream_wait(__func__, nullptr, sig_addr, RS_UINT64, sizeof value, cmp, &value, stream);
}

static inline void RS_API(signal_consume_on_stream)(uint64_t *sig_addr, uint64_t count, hipStream_t stream) {
  roc_shmem_host_stream_consume(__func__, nullptr, sig_addr, count, stream);
}

// The largest grid of `kernel` whose workgroups can all be resident, so that they may wait for each other.
template <class Kernel>
static inline int RS_API(collective_launch_query_gridsize)(Kernel *kernel, dim3 block, void **args, size_t shared_bytes,
                                                           int *gridsize) {
  (void)args;
  *gridsize = roc_shmem_host_resident_groups(__func__, (const void *)kernel, detail::volume(block), shared_bytes);
  return *gridsize > 0 ? RS_CONSTANT(SUCCESS) : RS_CONSTANT(ERROR);
}

// Collective over all PEs. Launches on all of them, or on none if some PE's grid cannot be resident.
template <class Kernel>
static inline int RS_API(collective_launch)(Kernel *kernel, dim3 grid, dim3 block, void **args, size_t shared_bytes,
                                            hipStream_t stream) {
  const int limit = roc_shmem_host_resident_groups(__func__, (const void *)kernel, detail::volume(block), shared_bytes);
  if (!roc_shmem_host_grids_fit(__func__, detail::volume(grid), limit)) return RS_CONSTANT(ERROR);
  roc_shmem_host_check_launch(__func__, detail::arch::launch(kernel, grid, block, args, shared_bytes, stream));
  return RS_CONSTANT(SUCCESS);
}
