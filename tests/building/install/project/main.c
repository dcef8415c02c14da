#include <shmem.h>
#include <stdio.h>

#ifndef ROC_SHMEM_VERSION
#error "this shmem.h is another library's"
#endif

/* Returns zero if there is no GPU. */
int put_from_kernel(int *dest, int value, int pe);

static int from_host = -1;

int main(void) {
  shmem_init();
  const int me = shmem_my_pe(), next = (me + 1) % shmem_n_pes();
  int *from_kernel = shmem_calloc(1, sizeof *from_kernel);
  shmem_int_p(&from_host, 10 + me, next);
  const int has_gpu = put_from_kernel(from_kernel, 20 + me, next);
  shmem_barrier_all();
  printf("PE %d got %d from the host", me, from_host);
  printf(has_gpu ? " and %d from a kernel\n" : " and has no GPU\n", shmem_int_g(from_kernel, me));
  shmem_finalize();
}
