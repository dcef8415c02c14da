/* The calls of <shmemx.h> for sends and receives. */

int shmemx_send(shmem_team_t team, const void *source, size_t bytes, int pe);
int shmemx_recv(shmem_team_t team, void *dest, size_t bytes, int pe);
int shmemx_send_recv(shmem_team_t team, const shmemx_message_t *messages, size_t count);
int shmemx_send_on_stream(shmem_team_t team, const void *source, size_t bytes, int pe, void *stream);
int shmemx_recv_on_stream(shmem_team_t team, void *dest, size_t bytes, int pe, void *stream);
int shmemx_send_recv_on_stream(shmem_team_t team, const shmemx_message_t *messages, size_t count, void *stream);
