// The dispatch and combine of a mixture-of-experts layer: moe [most tokens on a PE]
//
// Each PE holds one expert and a different number of tokens. A token goes to the two experts that the router chose for
// it, and their answers come back to be mixed. An expert cannot know how much it will be sent, so senders claim places
// in its inbox with an atomic counter.
//
// Experts on the sender's node are reached through a context of ROC_SHMEM_TEAM_SHARED. Atomics on such a context go
// straight from GPU to GPU, even in a job where the others pass through the owner's CPU. The two kinds do not exclude
// each other, so each has a counter and an inbox of its own.
#include "common.hpp"

using namespace rocshmem;

constexpr int hidden = 64, choices = 2, groups = 4, threads_per_group = 128;
enum Origin { this_node, other_node, origins };

struct Vector {
  float x[hidden];
};

struct Sender {
  int pe, answer;  // where the answer goes
};

struct Inbox {
  unsigned *count;
  Vector *vectors;
  Sender *senders;
};

struct Layer {
  int tokens;
  Vector *input, *output;  // [token]
  Inbox inboxes[origins];
  Vector *answers;     // [token][choice]
  uint64_t *answered;  // [token]: a signal that counts its answers
};

// Stand-ins for a trained model. The router favours the low-numbered experts, so the load is uneven too.
__host__ __device__ inline int route(int pe, int token, int choice, int experts) {
  const int draw = (pe * 5 + token % 16 * 7) % 16;
  return (draw * draw * experts / 256 + choice) % experts;
}
__host__ __device__ inline float expert(int number, float x) { return x * (number + 2) + number; }
__host__ __device__ inline float gate(int choice) { return choice == 0 ? 0.75f : 0.25f; }

__global__ void dispatch(Layer layer) {
  __shared__ roc_shmem_ctx_t node;
  __shared__ unsigned place;
  if (roc_shmem_wg_team_create_ctx(ROC_SHMEM_TEAM_SHARED, ROC_SHMEM_CTX_WG_PRIVATE, &node)) roc_shmem_global_exit(1);
  const roc_shmem_ctx_t world = ROC_SHMEM_CTX_DEFAULT;
  const int me = roc_shmem_my_pe();

  for (int answer = blockIdx.x; answer < layer.tokens * choices; answer += gridDim.x) {
    const int token = answer / choices, owner = route(me, token, answer % choices, roc_shmem_n_pes());
    // A context numbers PEs as its team does.
    const int neighbour = roc_shmem_team_translate_pe(ROC_SHMEM_TEAM_WORLD, owner, ROC_SHMEM_TEAM_SHARED);
    const roc_shmem_ctx_t context = neighbour >= 0 ? node : world;
    const int pe = neighbour >= 0 ? neighbour : owner;
    const Inbox inbox = layer.inboxes[neighbour >= 0 ? this_node : other_node];

    if (threadIdx.x == 0) {
      const Sender sender = {me, answer};
      place = roc_shmem_ctx_uint_atomic_fetch_inc(context, inbox.count, pe);
      roc_shmem_ctx_putmem(context, &inbox.senders[place], &sender, sizeof sender, pe);
    }
    __syncthreads();
    roc_shmem_ctx_float_put_nbi_wg(context, inbox.vectors[place].x, layer.input[token].x, hidden, pe);
  }
  roc_shmem_quiet_wg();
  roc_shmem_ctx_quiet_wg(node);
  roc_shmem_wg_ctx_destroy(&node);
}

__global__ void run_expert(Layer layer) {
  __shared__ Vector result;
  for (const Inbox &inbox : layer.inboxes) {
    for (unsigned place = blockIdx.x; place < *inbox.count; place += gridDim.x) {
      for (int i = threadIdx.x; i < hidden; i += blockDim.x) {
        result.x[i] = expert(roc_shmem_my_pe(), inbox.vectors[place].x[i]);
      }
      // The source of a put may be any memory, and a blocking put is done with it when it returns.
      const Sender sender = inbox.senders[place];
      roc_shmem_float_put_signal_wg(layer.answers[sender.answer].x, result.x, hidden,
                                    &layer.answered[sender.answer / choices], 1, ROC_SHMEM_SIGNAL_ADD, sender.pe);
    }
  }
}

// Needs no barrier before it: a token is mixed as soon as its own answers are in.
__global__ void combine(Layer layer) {
  for (int token = blockIdx.x; token < layer.tokens; token += gridDim.x) {
    roc_shmem_signal_wait_until_wg(&layer.answered[token], ROC_SHMEM_CMP_EQ, choices);
    for (int i = threadIdx.x; i < hidden; i += blockDim.x) {
      float sum = 0;
      for (int choice = 0; choice < choices; choice++) {
        sum += gate(choice) * layer.answers[token * choices + choice].x[i];
      }
      layer.output[token].x[i] = sum;
    }
  }
}

int main(int argc, char **argv) {
  roc_shmem_init();
  const size_t most = argument(argc, argv, 1, 200, "usage: moe [most tokens on a PE]");
  const int me = roc_shmem_my_pe(), pes = roc_shmem_n_pes();

  Layer layer;
  layer.tokens = int(most / (me % 4 + 1));
  layer.input = symmetric<Vector>(most);
  layer.output = symmetric<Vector>(most);
  layer.answers = symmetric<Vector>(most * choices);
  layer.answered = symmetric<uint64_t>(most);
  for (Inbox &inbox : layer.inboxes) {
    const size_t capacity = most * choices * pes;
    inbox = {symmetric<unsigned>(1), symmetric<Vector>(capacity), symmetric<Sender>(capacity)};
  }
  std::vector<Vector> input(most);
  for (size_t token = 0; token < most; token++) {
    for (int i = 0; i < hidden; i++) input[token].x[i] = float((me * 31 + token * 17 + i) % 101);
  }
  upload(layer.input, input);

  // The host only fills the stream. The barrier, too, runs on the GPU.
  dispatch<<<groups, threads_per_group>>>(layer);
  roc_shmem_barrier_all_on_stream(nullptr);
  run_expert<<<groups, threads_per_group>>>(layer);
  combine<<<groups, threads_per_group>>>(layer);
  finish_kernels();

  // Every value is a small multiple of a quarter, so nothing is rounded.
  const std::vector<Vector> output = download(layer.output, most);
  long wrong = 0;
  for (int token = 0; token < layer.tokens; token++) {
    for (int i = 0; i < hidden; i++) {
      float sum = 0;
      for (int choice = 0; choice < choices; choice++) {
        sum += gate(choice) * expert(route(me, token, choice, pes), input[token].x[i]);
      }
      wrong += output[token].x[i] != sum;
    }
  }
  wrong = total(wrong);
  const long tokens = total(layer.tokens), near = total(download(layer.inboxes[this_node].count, 1)[0]);
  if (me == 0) {
    printf("moe: %ld tokens, %d experts, %ld of %ld dispatches inside a node: %s\n", tokens, pes, near,
           tokens * choices, wrong ? "WRONG" : "correct");
  }

  // This frees whatever is left in the heap.
  roc_shmem_finalize();
  return wrong != 0;
}
