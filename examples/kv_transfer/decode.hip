// kv_decode FILE: a tensor-parallel decoder that never stops for its prefill job. A second thread takes the blocks of
// each request into a paged cache. It offers each link in FILE, and offers another when that has failed.
#include <atomic>
#include <filesystem>
#include <fstream>
#include <thread>

#include "link.hpp"

constexpr int pages = 101;

// A real server would take these from its list of free pages.
__host__ __device__ int page_of(int request, int block) { return (request * blocks + block) * 37 % pages; }

static std::atomic<int> received, links;
static std::atomic<bool> is_linked;

static roc_shmem_uniqueid_t offer_link(const std::string &file, roc_shmem_team_t team, roc_shmem_uniqueid_t *shared) {
  roc_shmem_uniqueid_t id;
  if (roc_shmem_my_pe() == 0) {
    require(roc_shmem_get_uniqueid(&id) == 0, "cannot make an id");
    require(std::ofstream(file + ".new").write((const char *)&id, sizeof id).flush().good(), "cannot write the file");
    std::filesystem::rename(file + ".new", file);
    roc_shmem_putmem(shared, &id, sizeof id, 0);
    roc_shmem_quiet();
  }
  roc_shmem_team_sync(team);
  roc_shmem_getmem(&id, shared, sizeof id, 0);
  return id;
}

static void take_requests(const Link &link, int *cache, int first) {
  roc_shmem_attachment_t handle;
  require(roc_shmem_job_attach(link.job, cache, sizeof(int) * pages * block_words, &handle) == 0, "cannot attach");
  roc_shmem_ctx_putmem(link.ctx, &link.mailbox->cache, &handle, sizeof handle, link.partner);
  roc_shmem_ctx_int_p(link.ctx, &link.mailbox->first, first, link.partner);
  link.meet();
  for (int request = first; request < requests; request++) {
    Mailbox::Order order = {request, {}};
    for (int block = 0; block < blocks; block++) order.pages[block] = page_of(request, block);
    roc_shmem_ctx_putmem_signal(link.ctx, &link.mailbox->order, &order, sizeof order, &link.mailbox->ordered, 1,
                                ROC_SHMEM_SIGNAL_ADD, link.partner);
    roc_shmem_uint64_wait_until(&link.mailbox->delivered, ROC_SHMEM_CMP_GT, uint64_t(request - first));
    if (!link.is_up()) return;
    received = std::max<int>(received, request + 1);
  }
}

static void receive(const std::string &file, int *cache, roc_shmem_team_t team, roc_shmem_uniqueid_t *shared, int gpu) {
  check(hipSetDevice(gpu));
  for (int first = 0; first < requests; links++) {
    if (const Link link(offer_link(file, team, shared), true); (is_linked = link.is_up()))
      take_requests(link, cache, first);
    is_linked = false;
    first = received;
    roc_shmem_int_min_reduce(team, &first, &first, 1);
  }
}

// It stands for attention over the requests that every PE has.
__global__ void attend(const int *cache, int ready, int pe, int *wrong) {
  for (int i = threadIdx.x; i < ready * blocks * block_words; i += blockDim.x) {
    const int request = i / (blocks * block_words), word = i % (blocks * block_words);
    if (cache[page_of(request, word / block_words) * block_words + word % block_words] != value_of(request, pe, word))
      atomicAdd(wrong, 1);
  }
}

int main(int argc, char **argv) {
  int provided, gpu;
  roc_shmem_init_thread(ROC_SHMEM_THREAD_MULTIPLE, &provided);
  require(argc == 2, "usage: kv_decode FILE");
  check(hipGetDevice(&gpu));
  const DeviceArray<int> cache(pages * block_words), wrong(2);
  roc_shmem_team_t receivers;
  roc_shmem_team_split_strided(ROC_SHMEM_TEAM_WORLD, 0, 1, roc_shmem_n_pes(), nullptr, 0, &receivers);
  std::thread receiver(receive, argv[1], (int *)cache, receivers, symmetric<roc_shmem_uniqueid_t>(1), gpu);

  int steps_without_link = 0, errors = 0;
  for (int ready = 0; ready < requests; steps_without_link += links && !is_linked) {
    ready = received;
    roc_shmem_int_min_reduce(ROC_SHMEM_TEAM_WORLD, &ready, &ready, 1);
    attend<<<1, 64>>>(cache, ready, roc_shmem_my_pe(), wrong);
    roc_shmem_int_sum_reduce_on_stream(ROC_SHMEM_TEAM_WORLD, wrong + 1, (int *)wrong, 1, nullptr);
    errors = download<int>(wrong + 1, 1)[0];
  }
  receiver.join();
  if (roc_shmem_my_pe() == 0)
    printf("kv_decode: %d requests over %d links, and %d steps between links: %s\n", requests, links.load(),
           steps_without_link, errors ? "WRONG" : "correct");
  roc_shmem_finalize();
  return errors != 0;
}
