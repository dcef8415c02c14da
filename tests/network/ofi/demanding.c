/* Stands in for libfabric.so.1, and makes its tcp provider as demanding as an adapter's: all local memory registered,
 * registrations bound to the endpoint, keys of its own, one piece to a send, a short queue, and many refusals.
 * DEMANDING lists further habits:
 *   addresses  RDMA names virtual addresses
 *   no_fd      a completion queue has no descriptor
 *   no_heap    memory for others to reach cannot be registered
 *   efa        an offer of the fabric efa-direct comes first
 *   cxi        it is Slingshot's provider, as of libfabric 2.0
 *   breaks     PE 1's hundredth completed send is reported as failed */
#include <dlfcn.h>
#include <rdma/fabric.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_errno.h>
#include <rdma/fi_rma.h>
#include <stdbool.h>

#include "support/check.h"

#define REAL(function) ((__typeof__(function) *)real(#function))
#define MODES (FI_MR_LOCAL | FI_MR_ENDPOINT | FI_MR_ALLOCATED | FI_MR_PROV_KEY)
enum { QUEUE = 16, INJECT_BYTES = 64 };

struct region {
  struct fid_mr fid;
  struct fid_mr *real; /* only if others may reach it */
  struct iovec memory;
  uint64_t access;
  bool is_bound, is_enabled;
};

/* There is one endpoint at a time. Each table is the real one, beside the copy that the library is given. */
static struct {
  struct fi_info *offer;
  struct fi_ops_fabric fabric[2];
  struct fi_ops_domain domain[2];
  struct fi_ops_mr mr[2];
  struct fi_ops_cq cq[2];
  struct fi_ops endpoint[2];
  struct fi_ops_msg msg[2];
  struct fi_ops_rma rma[2];
  int bound, posted, sent;
  size_t word_writes, word_reads;
  void *failed;
  uint64_t random;
} state;

#define INTERPOSE(table, pointer) (state.table[0] = state.table[1] = *(pointer), (pointer) = &state.table[1])

static bool variable_has(const char *variable, const char *word) {
  const char *value = getenv(variable);
  return value && strstr(value, word);
}

static bool has_habit(const char *name) { return variable_has("DEMANDING", name); }

static void *real(const char *name) {
  static void *library;
  if (!library) library = dlopen(REAL_LIBRARY, RTLD_NOW);
  CHECK_THAT(library, "%s", dlerror());
  return dlsym(library, name);
}

static int close_region(struct fid *fid) {
  struct region *region = (struct region *)fid;
  const int result = region->real ? fi_close(&region->real->fid) : 0;
  state.bound -= region->is_bound;
  free(region);
  return result;
}

static int bind_region(struct fid *fid, struct fid *to, uint64_t flags) {
  CHECK(to->fclass == FI_CLASS_EP && !flags);
  ((struct region *)fid)->is_bound = true;
  state.bound++;
  return 0;
}

/* The key is the region's address, so that whoever has it can make an offset of a virtual address. */
static int enable_region(struct fid *fid, int command, void *unused) {
  (void)unused;
  struct region *region = (struct region *)fid;
  CHECK(command == FI_ENABLE && region->is_bound);
  region->is_enabled = true;
  region->fid.key = (uintptr_t)region->memory.iov_base;
  return 0;
}

static int register_region(struct fid *domain, const struct fi_mr_attr *asked, uint64_t flags, struct fid_mr **out) {
  static struct fi_ops operations = {
      .size = sizeof operations, .close = close_region, .bind = bind_region, .control = enable_region};
  const bool is_remote = asked->access & (FI_REMOTE_READ | FI_REMOTE_WRITE);
  /* libfabric reads this once. */
  static bool uses_dmabuf;
  uses_dmabuf |= is_remote && variable_has("FI_HMEM_ROCR_USE_DMABUF", "1");
  CHECK_THAT(!is_remote || uses_dmabuf, "%s", "dma-buf is off for the heap");
  if (is_remote && has_habit("no_heap")) return -FI_ENOMEM;
  struct region *region = malloc(sizeof *region);
  CHECK(region && asked->iov_count == 1);
  *region = (struct region){.fid = {{FI_CLASS_MR, NULL, &operations}, region, FI_KEY_NOTAVAIL},
                            .memory = *asked->mr_iov,
                            .access = asked->access};
  struct fi_mr_attr attributes = *asked;
  attributes.requested_key = (uintptr_t)region->memory.iov_base;
  if (is_remote) CHECK(!state.mr[0].regattr(domain, &attributes, flags, &region->real));
  *out = &region->fid;
  return 0;
}

static void check_registered(const struct iovec *piece, const struct region *region, uint64_t access) {
  CHECK(region && region->is_enabled && region->access & access);
  const size_t offset = (uintptr_t)piece->iov_base - (uintptr_t)region->memory.iov_base;
  CHECK(offset < region->memory.iov_len && piece->iov_len <= region->memory.iov_len - offset);
}

static bool refuses(void *context) {
  memset(context, 0xa5, sizeof(struct fi_context2));
  return next_random(&state.random) % 3 == 0;
}

static ssize_t count_posted(ssize_t result) {
  state.posted += result == 0;
  CHECK_THAT(state.posted <= QUEUE, "%s", "the completion queue could overflow");
  return result;
}

static ssize_t receive(struct fid_ep *endpoint, void *base, size_t bytes, void *region, fi_addr_t from, void *context) {
  check_registered(&(struct iovec){base, bytes}, region, FI_RECV);
  return refuses(context) ? -FI_EAGAIN : state.msg[0].recv(endpoint, base, bytes, NULL, from, context);
}

static ssize_t send_message(struct fid_ep *endpoint, const struct fi_msg *asked, uint64_t flags) {
  CHECK(asked->iov_count == 1);
  if (flags & FI_INJECT)
    CHECK(asked->msg_iov->iov_len <= INJECT_BYTES);
  else
    check_registered(asked->msg_iov, asked->desc[0], FI_SEND);
  struct fi_msg message = *asked;
  message.desc = NULL;
  return refuses(asked->context) ? -FI_EAGAIN : count_posted(state.msg[0].sendmsg(endpoint, &message, flags));
}

static ssize_t start_rdma(struct fid_ep *endpoint, const struct fi_msg_rma *asked, uint64_t flags, bool is_write) {
  CHECK(asked->iov_count == 1 && asked->rma_iov_count == 1 && !(flags & FI_FENCE));
  CHECK(!is_write || flags & FI_DELIVERY_COMPLETE);
  check_registered(asked->msg_iov, asked->desc[0], is_write ? FI_WRITE : FI_READ);
  if (refuses(asked->context)) return -FI_EAGAIN;
  struct fi_rma_iov remote = *asked->rma_iov;
  if (has_habit("addresses")) remote.addr -= remote.key;
  struct fi_msg_rma message = *asked;
  message.desc = NULL;
  message.rma_iov = &remote;
  const ssize_t result = (is_write ? state.rma[0].writemsg : state.rma[0].readmsg)(endpoint, &message, flags);
  if (result == 0 && remote.len == sizeof(uint32_t)) ++*(is_write ? &state.word_writes : &state.word_reads);
  return count_posted(result);
}

static ssize_t write_message(struct fid_ep *endpoint, const struct fi_msg_rma *message, uint64_t flags) {
  return start_rdma(endpoint, message, flags, true);
}

static ssize_t read_message(struct fid_ep *endpoint, const struct fi_msg_rma *message, uint64_t flags) {
  return start_rdma(endpoint, message, flags, false);
}

static int close_endpoint(struct fid *endpoint) {
  if (state.bound) return -FI_EBUSY;
  printf("demanding: %zu words written and %zu read\n", state.word_writes, state.word_reads);
  state.posted = 0;
  return state.endpoint[0].close(endpoint);
}

static int open_endpoint(struct fid_domain *domain, struct fi_info *info, struct fid_ep **out, void *context) {
  (void)info;
  CHECK(!state.domain[0].endpoint(domain, state.offer, out, context));
  INTERPOSE(endpoint, (*out)->fid.ops)->close = close_endpoint;
  INTERPOSE(msg, (*out)->msg)->recv = receive;
  state.msg[1].sendmsg = send_message;
  INTERPOSE(rma, (*out)->rma)->writemsg = write_message;
  state.rma[1].readmsg = read_message;
  return 0;
}

static ssize_t read_completion(struct fid_cq *queue, void *entries, size_t count) {
  const struct fi_cq_msg_entry *entry = entries;
  const ssize_t result = state.cq[0].read(queue, entries, count > 0);
  if (result != 1 || entry->flags & FI_RECV) return result;
  state.posted--;
  if (++state.sent != 100 || !has_habit("breaks") || !variable_has("OMPI_COMM_WORLD_RANK", "1")) return result;
  state.failed = entry->op_context;
  return -FI_EAVAIL;
}

static ssize_t read_failure(struct fid_cq *queue, struct fi_cq_err_entry *failure, uint64_t flags) {
  if (!state.failed) return state.cq[0].readerr(queue, failure, flags);
  failure->op_context = state.failed;
  failure->err = FI_EHOSTUNREACH;
  state.failed = NULL;
  return 1;
}

static int open_queue(struct fid_domain *domain, struct fi_cq_attr *attributes, struct fid_cq **out, void *context) {
  if (has_habit("cxi")) CHECK(!attributes->size && attributes->wait_obj == FI_WAIT_NONE);
  if (attributes->wait_obj != FI_WAIT_NONE && has_habit("no_fd")) return -FI_ENOSYS;
  CHECK(!state.domain[0].cq_open(domain, attributes, out, context));
  INTERPOSE(cq, (*out)->ops)->read = read_completion;
  state.cq[1].readerr = read_failure;
  return 0;
}

static int open_domain(struct fid_fabric *fabric, struct fi_info *info, struct fid_domain **out, void *context) {
  (void)info;
  CHECK(!state.fabric[0].domain(fabric, state.offer, out, context));
  INTERPOSE(domain, (*out)->ops)->endpoint = open_endpoint;
  state.domain[1].cq_open = open_queue;
  INTERPOSE(mr, (*out)->mr)->regattr = register_region;
  return 0;
}

int fi_fabric(struct fi_fabric_attr *attributes, struct fid_fabric **out, void *context) {
  CHECK(strcmp(attributes->name, "efa-direct") != 0);
  CHECK(!REAL(fi_fabric)(state.offer->fabric_attr, out, context));
  INTERPOSE(fabric, (*out)->ops)->domain = open_domain;
  return 0;
}

int fi_getinfo(uint32_t version, const char *node, const char *service, uint64_t flags, const struct fi_info *hints,
               struct fi_info **out) {
  const int modes = MODES | (has_habit("addresses") ? FI_MR_VIRT_ADDR : 0);
  CHECK((hints->domain_attr->mr_mode & modes) == modes && hints->mode & FI_CONTEXT2);
  if (!state.offer) {
    const int result = REAL(fi_getinfo)(version, node, service, flags, hints, &state.offer);
    if (result != 0) return result;
  }
  CHECK(!strcmp(state.offer->domain_attr->name, "lo"));
  state.offer->tx_attr->op_flags = 0;
  if (hints->caps & FI_HMEM) return -FI_ENODATA;
  struct fi_info *info = *out = fi_dupinfo(state.offer);
  free(info->fabric_attr->prov_name);
  info->fabric_attr->prov_name = strdup(has_habit("cxi") ? "cxi" : "demanding");
  info->mode |= FI_CONTEXT2;
  info->domain_attr->mr_mode = modes;
  info->tx_attr->iov_limit = 1;
  info->tx_attr->size = QUEUE;
  info->tx_attr->inject_size = INJECT_BYTES;
  if (!has_habit("efa")) return 0;
  *out = fi_dupinfo(info);
  (*out)->next = info;
  free((*out)->fabric_attr->name);
  (*out)->fabric_attr->name = strdup("efa-direct");
  return 0;
}

struct fi_info *fi_dupinfo(const struct fi_info *info) {
  return REAL(fi_dupinfo)(info);
}
void fi_freeinfo(struct fi_info *info) { REAL(fi_freeinfo)(info); }
const char *fi_strerror(int error) { return REAL(fi_strerror)(error); }
uint32_t fi_version(void) { return has_habit("cxi") ? FI_VERSION(2, 0) : REAL(fi_version)(); }
