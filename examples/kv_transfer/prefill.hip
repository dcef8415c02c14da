// kv_prefill FILE [N]: takes the link that a decoder offers in FILE, and computes and sends the blocks that it orders.
// With N, the last PE is killed after so many requests.
#include <chrono>
#include <csignal>
#include <fstream>
#include <thread>

#include "link.hpp"

static roc_shmem_uniqueid_t take_offer(const char *file) {
  roc_shmem_uniqueid_t id;
  while (!std::ifstream(file).read((char *)&id, sizeof id)) std::this_thread::sleep_for(std::chrono::milliseconds(10));
  roc_shmem_barrier_all();
  if (roc_shmem_my_pe() == 0) std::remove(file);
  return id;
}

__global__ void prefill(int *words, const Mailbox::Order *order, int pe) {
  for (int word = threadIdx.x; word < blocks * block_words; word += blockDim.x)
    words[word] = value_of(order->request, pe, word);
}

// Returns whether the link held.
static bool serve(const Link &link, int lifetime) {
  Mailbox *const mailbox = link.mailbox;
  const int me = roc_shmem_my_pe();
  const DeviceArray<int> words(blocks * block_words);
  link.meet();
  if (!link.is_up()) return false;
  roc_shmem_attachment_t cache = download(&mailbox->cache, 1)[0];
  const int count = requests - download(&mailbox->first, 1)[0];
  if (roc_shmem_attachment_map(&cache)) return false;

  // One graph serves every request: its wait consumes the signal, and the GPU reads the table of pages.
  hipStream_t stream;
  hipGraph_t graph;
  hipGraphExec_t step;
  check(hipStreamCreate(&stream));
  check(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
  roc_shmem_signal_consume_on_stream(&mailbox->ordered, 1, stream);
  prefill<<<1, 64, 0, stream>>>(words, &mailbox->order, me);
  roc_shmem_attached_put_blocks_signal_on_stream(&cache, 0, mailbox->order.pages, words, nullptr, blocks,
                                                 block_words * sizeof(int), &mailbox->delivered, 1,
                                                 ROC_SHMEM_SIGNAL_ADD, stream);
  check(hipStreamEndCapture(stream, &graph));
  check(hipGraphInstantiate(&step, graph, nullptr, nullptr, 0));

  for (int sent = 0; sent < count && link.is_up(); sent++) {
    if (sent == lifetime && me == roc_shmem_n_pes() - 1) raise(SIGKILL);
    check(hipGraphLaunch(step, stream));
    check(hipStreamSynchronize(stream));
  }
  check(hipGraphExecDestroy(step));
  check(hipGraphDestroy(graph));
  check(hipStreamDestroy(stream));
  return link.is_up();
}

int main(int argc, char **argv) {
  const char *usage = "usage: kv_prefill FILE [REQUESTS]";
  roc_shmem_init();
  require(argc >= 2, usage);
  const int lifetime = argument(argc, argv, 2, requests, usage);
  {
    const Link link(take_offer(argv[1]), false);
    require(link.is_up() && serve(link, lifetime), "the link has failed");
  }
  roc_shmem_finalize();
}
