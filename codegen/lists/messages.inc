// Sends and receives, on the host and on streams.

using RS_API(message_t) = rs_team_message;

static inline int RS_API(send)(rs_team_handle team, const void *source, size_t bytes, int pe) {
  const rs_team_message message = {const_cast<void *>(source), bytes, pe, 1};
  return roc_shmem_host_send_recv(__func__, team, &message, 1);
}
static inline int RS_API(recv)(rs_team_handle team, void *dest, size_t bytes, int pe) {
  const rs_team_message message = {dest, bytes, pe, 0};
  return roc_shmem_host_send_recv(__func__, team, &message, 1);
}
static inline int RS_API(send_recv)(rs_team_handle team, const rs_team_message *messages, size_t count) {
  return roc_shmem_host_send_recv(__func__, team, messages, count);
}
static inline int RS_API(send_on_stream)(rs_team_handle team, const void *source, size_t bytes, int pe,
                                         hipStream_t stream) {
  const rs_team_message message = {const_cast<void *>(source), bytes, pe, 1};
  return roc_shmem_host_stream_send_recv(__func__, team, &message, 1, stream);
}
static inline int RS_API(recv_on_stream)(rs_team_handle team, void *dest, size_t bytes, int pe, hipStream_t stream) {
  const rs_team_message message = {dest, bytes, pe, 0};
  return roc_shmem_host_stream_send_recv(__func__, team, &message, 1, stream);
}
static inline int RS_API(send_recv_on_stream)(rs_team_handle team, const rs_team_message *messages, size_t count,
                                              hipStream_t stream) {
  return roc_shmem_host_stream_send_recv(__func__, team, messages, count, stream);
}
