/* docs/attach.md: PE 1 writes to a buffer on PE 0's stack. */
#include <shmemx.h>
#include <stdio.h>

static shmemx_attachment_t inbox;

static void own(int pe) {
  int64_t buffer[4] = {41};

  shmemx_attachment_t handle;
  shmemx_attach(buffer, sizeof buffer, &handle);
  shmem_putmem(&inbox, &handle, sizeof handle, pe);
  shmem_barrier_all(); /* the handle has arrived */
  shmem_barrier_all(); /* and the other PE is done with it */
  shmemx_detach(&handle);

  printf("the buffer holds %d and \"%s\"\n", (int)buffer[0], (const char *)buffer + 16);
}

static void visit(void) {
  int64_t old;

  shmem_barrier_all();
  shmemx_attached_put(&inbox, 16, "hello", 6);
  shmemx_int64_attached_atomic_add(&inbox, 0, 1, &old);
  shmem_barrier_all();

  printf("the first word was %d\n", (int)old);
}

int main(void) {
  shmem_init();
  if (shmem_n_pes() != 2) {
    fputs("this example needs 2 PEs\n", stderr);
    return 1;
  }
  if (shmem_my_pe() == 0) {
    own(1);
  } else {
    visit();
  }
  shmem_finalize();
}
