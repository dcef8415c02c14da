// The job that joins a prefill job to a decode job of the same size. Each PE deals with the other side's of its number.
#ifndef EXAMPLES_KV_TRANSFER_LINK_HPP
#define EXAMPLES_KV_TRANSFER_LINK_HPP

#include "../common.hpp"

using namespace rocshmem;

constexpr int requests = 8, blocks = 6, block_words = 1024;  // a request has so many blocks on each PE

__host__ __device__ inline int value_of(int request, int pe, int word) { return request * 1000003 + pe * 10007 + word; }

// It lies in the link's heap, whose memory takes signals.
struct Mailbox {
  struct Order {
    int request;
    int32_t pages[blocks];  // of the decoder's cache, in which the blocks are to land
  } order;
  uint64_t ordered, delivered;
  roc_shmem_attachment_t cache;
  int first;  // the first request that this link is for
};

// The decoders come first. A link that fails leaves both sides' own jobs alone.
struct Link {
  Link(const roc_shmem_uniqueid_t &id, bool is_decoder) {
    const int me = roc_shmem_my_pe(), pes = roc_shmem_n_pes();
    partner = is_decoder ? pes + me : me;
    if (roc_shmem_job_create(&id, is_decoder ? me : pes + me, 2 * pes, nullptr, &job)) return;
    ctx = roc_shmem_job_ctx(job);
    mailbox = static_cast<Mailbox *>(roc_shmem_job_calloc(job, 1, sizeof(Mailbox)));
  }
  Link(const Link &) = delete;
  ~Link() {
    if (job) roc_shmem_job_destroy(job);
  }

  bool is_up() const { return mailbox && !roc_shmem_job_failure(job); }
  void meet() const {
    roc_shmem_ctx_quiet(ctx);
    roc_shmem_team_sync(roc_shmem_job_team(job));
  }

  roc_shmem_job_t job = nullptr;
  roc_shmem_ctx_t ctx = {};
  Mailbox *mailbox = nullptr;
  int partner;
};

#endif
