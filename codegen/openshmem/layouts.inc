/* The calls of <shmemx.h> for layouts and attached memory. The lists in <roc_shmem/layouts.h> give their parameters. */

#define RS_DECLARE_CALL(name, parameters, ...) int shmemx_##name parameters;
#define RS_DECLARE_CALL_PAIR(name, parameters, ...) \
  int shmemx_##name parameters;                     \
  int shmemx_ctx_##name(rs_context_handle ctx, RS_UNWRAP parameters);
#define RS_DECLARE_STREAM_CALL(name, parameters, ...) int shmemx_##name##_on_stream(RS_UNWRAP parameters, void *stream);
RS_LAYOUT_CALLS(RS_DECLARE_CALL)
RS_LAYOUT_TRANSFERS(RS_DECLARE_CALL_PAIR)
RS_ATTACHED_ATOMICS(RS_DECLARE_CALL_PAIR)
RS_STREAM_LAYOUT_TRANSFERS(RS_DECLARE_STREAM_CALL)
RS_BLOCK_TRANSFERS(RS_DECLARE_STREAM_CALL)

static inline int shmemx_layout_from_mpi(MPI_Datatype datatype, shmemx_layout_t *layout) {
  return roc_shmem_host_layout_from_mpi(__func__, &datatype, layout);
}
