/* The listing of docs/messages.md. */
#include <shmemx.h>

int main(void) {
  shmem_init();
  const int me = shmem_my_pe(), size = shmem_n_pes(), next = (me + 1) % size, previous = (me + size - 1) % size;
  int outgoing = me, incoming = -1;
  const shmemx_message_t shift[] = {{&outgoing, sizeof outgoing, next, 1}, {&incoming, sizeof incoming, previous, 0}};
  shmemx_send_recv(SHMEM_TEAM_WORLD, shift, 2);
  shmem_finalize();
  return incoming != previous;
}
