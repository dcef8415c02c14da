/* <shmemx.h>: sends and receives. */
#include <shmemx.h>

#define ONE(buffer, is_send) &(struct rs_team_message){(void *)(buffer), bytes, pe, is_send}, 1

int shmemx_send(shmem_team_t team, const void *source, size_t bytes, int pe) {
  return roc_shmem_host_send_recv(__func__, team, ONE(source, 1));
}
int shmemx_recv(shmem_team_t team, void *dest, size_t bytes, int pe) {
  return roc_shmem_host_send_recv(__func__, team, ONE(dest, 0));
}
int shmemx_send_recv(shmem_team_t team, const shmemx_message_t *messages, size_t count) {
  return roc_shmem_host_send_recv(__func__, team, messages, count);
}
int shmemx_send_on_stream(shmem_team_t team, const void *source, size_t bytes, int pe, void *stream) {
  return roc_shmem_host_stream_send_recv(__func__, team, ONE(source, 1), stream);
}
int shmemx_recv_on_stream(shmem_team_t team, void *dest, size_t bytes, int pe, void *stream) {
  return roc_shmem_host_stream_send_recv(__func__, team, ONE(dest, 0), stream);
}
int shmemx_send_recv_on_stream(shmem_team_t team, const shmemx_message_t *messages, size_t count, void *stream) {
  return roc_shmem_host_stream_send_recv(__func__, team, messages, count, stream);
}
