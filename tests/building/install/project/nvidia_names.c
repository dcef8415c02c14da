#include <nvshmem.h>
#include <nvshmemx.h>

int main(void) {
  nvshmem_init();
  nvshmem_finalize();
  return 0;
}
