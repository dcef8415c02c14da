#include "transport/net/drivers/ofi_endpoint.h"

#include <errno.h>
#include <rdma/fi_cm.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "common/limits.h"
#include "common/settings.h"
#include "transport/local/gpu.h"
#include "transport/net/drivers/ofi_provider.h"

/* The cpu platform's device memory is host memory to libfabric. */
#if defined(__HIP_PLATFORM_CPU__)
#define GPU_MEMORY FI_HMEM_SYSTEM
#elif defined(__HIP_PLATFORM_AMD__)
#define GPU_MEMORY FI_HMEM_ROCR
#else
#define GPU_MEMORY FI_HMEM_CUDA
#endif

/* Between polls of a provider that has no descriptor. */
#define SHORTEST_SLEEP (20 * RS_MICROSECOND)
#define LONGEST_SLEEP RS_MILLISECOND

struct address {
  uint64_t heap, key; /* as an RDMA operation names them */
  uint32_t format;
  char provider[28];
  char name[]; /* the endpoint's */
};

static bool has_mode(const struct rs_ofi_endpoint *endpoint, int mode) {
  return endpoint->info->domain_attr->mr_mode & mode;
}

static int try_to_register(struct rs_ofi_endpoint *endpoint, struct rs_span memory, uint64_t access,
                           enum fi_hmem_iface kind, struct fid_mr **region_out) {
  struct fi_mr_attr attributes = {.mr_iov = &(struct iovec){memory.base, memory.bytes},
                                  .iov_count = 1,
                                  .access = access,
                                  .requested_key = endpoint->next_key++ & UINT32_MAX,
                                  .iface = kind};
  if (kind == FI_HMEM_CUDA) attributes.device.cuda = rs_gpu.device;
  struct fid_mr *region;
  int result = fi_mr_regattr(endpoint->domain, &attributes, 0, &region);
  if (result != 0) return result;
  if (has_mode(endpoint, FI_MR_ENDPOINT)) {
    result = fi_mr_bind(region, &endpoint->handle->fid, 0);
    if (result == 0) result = fi_mr_enable(region);
  }
  if (result == 0)
    *region_out = region;
  else
    fi_close(&region->fid);
  return result;
}

struct fid_mr *rs_ofi_register(struct rs_ofi_endpoint *endpoint, void *base, size_t bytes, uint64_t access) {
  struct fid_mr *region = NULL;
  if (!has_mode(endpoint, FI_MR_LOCAL)) return NULL;
  const int result = try_to_register(endpoint, (struct rs_span){base, bytes}, access, FI_HMEM_SYSTEM, &region);
  if (result != 0)
    rs_fatal("libfabric cannot register %s at %p (%s); %s", rs_text_of_size(bytes).chars, base,
             rs_ofi_library.strerror(-result), rs_advice("raise ulimit -l"));
  return region;
}

static void register_heap(struct rs_ofi_endpoint *endpoint) {
  struct rs_worker *worker = &endpoint->base;
  const bool knows_gpu = GPU_MEMORY == FI_HMEM_SYSTEM || endpoint->info->caps & FI_HMEM;
  const bool is_unknown = rs_is_heap_on_discrete_gpu() && !knows_gpu;
  if (is_unknown && rs_has_several_nodes())
    rs_text_add(
        &worker->heap_problem,
        "libfabric's %s does not take GPU memory, so between nodes the CPU reads the device heap, a hundred "
        "times more slowly than an adapter would; use a libfabric built for this GPU, and a provider with FI_HMEM",
        worker->transports.chars);
  if (!rs_wants_rdma(worker->has_adapter) || (is_unknown && rs_settings.rdma == RS_AUTO)) return;
  const int result =
      try_to_register(endpoint, rs_segments[RS_HEAP], FI_READ | FI_WRITE | FI_REMOTE_READ | FI_REMOTE_WRITE,
                      rs_gpu.holds_heap && knows_gpu ? GPU_MEMORY : FI_HMEM_SYSTEM, &endpoint->heap);
  worker->has_rdma = result == 0;
  if (worker->has_rdma || worker->heap_problem.length) return;
  rs_text_add(
      &worker->heap_problem, "libfabric cannot register the heap (%s), so between nodes the CPU copies all data%s",
      rs_ofi_library.strerror(-result),
      rs_is_heap_on_discrete_gpu()
          ? ", a hundred times more slowly than an adapter would; use a libfabric "
            "built for this GPU, with a peer-memory driver or with dma-buf, for which it needs " RS_KERNEL_CONFIGURATION
          : "; raise ulimit -l");
}

/* It has room for every operation that can be posted at once, since an adapter's queue cannot grow. On Slingshot each
 * unexpected message takes room too, so its own default, which is far larger, stands. */
static void open_completions(struct rs_ofi_endpoint *endpoint) {
  const bool is_slingshot = !strcmp(endpoint->info->fabric_attr->prov_name, "cxi");
  struct fi_cq_attr queue = {.size = is_slingshot ? 0 : endpoint->info->tx_attr->size + RS_OFI_MOST_RECEIVES,
                             .format = FI_CQ_FORMAT_MSG,
                             .wait_obj = FI_WAIT_FD};
  /* Before libfabric 2.1, Slingshot's descriptor misses events. */
  const bool trusts_descriptor = !is_slingshot || rs_ofi_library.version() >= FI_VERSION(2, 1);
  endpoint->event_fd = endpoint->timer_fd = -1;
  if (trusts_descriptor && fi_cq_open(endpoint->domain, &queue, &endpoint->completions, NULL) == 0) {
    if (fi_control(&endpoint->completions->fid, FI_GETWAIT, &endpoint->event_fd) == 0) return;
    endpoint->event_fd = -1;
    RS_OFI(fi_close(&endpoint->completions->fid));
  }
  queue.wait_obj = FI_WAIT_NONE;
  RS_OFI(fi_cq_open(endpoint->domain, &queue, &endpoint->completions, NULL));
  endpoint->timer_fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC);
  if (endpoint->timer_fd < 0) rs_fatal("timerfd_create failed: %s; %s", strerror(errno), rs_advice("free some memory"));
}

/* The peers are bound at once, since rxm crashes in closing an endpoint that has none. */
static void open_handle(const struct rs_ofi_endpoint *endpoint, struct fid_ep **handle) {
  RS_OFI(fi_endpoint(endpoint->domain, endpoint->info, handle, NULL));
  RS_OFI(fi_ep_bind(*handle, &endpoint->peers->fid, 0));
}

static void enable(const struct rs_ofi_endpoint *endpoint, struct fid_ep *handle) {
  RS_OFI(fi_ep_bind(handle, &endpoint->completions->fid, FI_TRANSMIT | FI_RECV));
  RS_OFI(fi_enable(handle));
}

void rs_ofi_enable_second_handle(struct rs_ofi_endpoint *endpoint) {
  if (!endpoint->is_second_enabled) enable(endpoint, endpoint->second_handle);
  endpoint->is_second_enabled = true;
}

static void open_objects(struct rs_ofi_endpoint *endpoint) {
  struct fi_info *info = endpoint->info;
  rs_ofi_check(rs_ofi_library.fabric(info->fabric_attr, &endpoint->fabric, NULL), "fi_fabric");
  RS_OFI(fi_domain(endpoint->fabric, info, &endpoint->domain, NULL));
  struct fi_av_attr peers = {.type = info->domain_attr->av_type, .count = (size_t)rs_job.n_pes};
  RS_OFI(fi_av_open(endpoint->domain, &peers, &endpoint->peers, NULL));
  open_completions(endpoint);
  open_handle(endpoint, &endpoint->handle);
  enable(endpoint, endpoint->handle);
  /* It is made now, while our settings hold: endpoints whose settings differ refuse each other. */
  if (!endpoint->base.has_adapter && rs_spans_hosts()) open_handle(endpoint, &endpoint->second_handle);
}

void rs_ofi_endpoint_open(struct rs_ofi_endpoint *endpoint) {
  struct rs_worker *worker = &endpoint->base;
  const struct rs_loading loading = rs_ofi_begin_opening();
  struct fi_info *info = rs_ofi_choose(worker->options.devices, rs_gpu.holds_heap && GPU_MEMORY != FI_HMEM_SYSTEM);
  endpoint->info = info;
  rs_text_add(&worker->transports, "%s/%s", info->fabric_attr->prov_name, info->domain_attr->name);
  worker->has_adapter = rs_ofi_is_adapter(info);
  /* Where we choose the keys, one job's heap should not answer to another's. */
  endpoint->next_key = rs_job.key;

  /* The shm, psm2, psm3 and opx providers take signals as they open, and have no setting against it. */
  struct sigaction before[NSIG] = {0}, after;
  for (int signal = 1; signal < NSIG; signal++) sigaction(signal, NULL, &before[signal]);
  open_objects(endpoint);
  for (int signal = 1; signal < NSIG; signal++)
    if (sigaction(signal, NULL, &after) == 0 && after.sa_handler != before[signal].sa_handler)
      sigaction(signal, &before[signal], NULL);
  /* libfabric reads its setting for dma-buf at the first registration of GPU memory. */
  register_heap(endpoint);
  rs_loading_end(&loading);
}

void rs_ofi_endpoint_close(struct rs_ofi_endpoint *endpoint, void (*release)(struct rs_ofi_endpoint *)) {
  if (endpoint->second_handle) RS_OFI(fi_close(&endpoint->second_handle->fid));
  /* Some providers keep an endpoint while memory is bound to it, and others the memory while an operation uses it. */
  const bool is_closed = fi_close(&endpoint->handle->fid) == 0;
  release(endpoint);
  if (endpoint->heap) RS_OFI(fi_close(&endpoint->heap->fid));
  if (!is_closed) RS_OFI(fi_close(&endpoint->handle->fid));
  /* A provider may still count operations that were cut short. That costs memory, and is no reason to fail a job. */
  struct fid *const rest[] = {&endpoint->completions->fid, &endpoint->peers->fid, &endpoint->domain->fid,
                              &endpoint->fabric->fid};
  for (size_t i = 0; i < RS_LENGTH(rest); i++) {
    const int result = fi_close(rest[i]);
    if (result != 0) rs_debug("fi_close failed: %s", rs_ofi_library.strerror(-result));
  }
  if (endpoint->timer_fd >= 0) close(endpoint->timer_fd);
  rs_ofi_library.freeinfo(endpoint->info);
}

struct rs_span rs_ofi_address(struct rs_worker *worker) {
  const struct rs_ofi_endpoint *endpoint = (struct rs_ofi_endpoint *)worker;
  size_t bytes = 0;
  const int result = fi_getname(&endpoint->handle->fid, &(char){0}, &bytes);
  if (result != -FI_ETOOSMALL) rs_ofi_check(result, "fi_getname");
  struct address *address = rs_allocate(1, sizeof *address + bytes);
  RS_OFI(fi_getname(&endpoint->handle->fid, address->name, &bytes));
  if (has_mode(endpoint, FI_MR_VIRT_ADDR)) address->heap = (uintptr_t)rs_segments[RS_HEAP].base;
  if (endpoint->heap) address->key = fi_mr_key(endpoint->heap);
  address->format = endpoint->info->addr_format;
  snprintf(address->provider, sizeof address->provider, "%s", endpoint->info->fabric_attr->prov_name);
  return (struct rs_span){(char *)address, sizeof *address + bytes};
}

static const struct address *address_of(const struct rs_ofi_endpoint *endpoint, int pe) {
  return (const struct address *)(rs_address_of(&endpoint->base, pe) + 1);
}

struct rs_ofi_target rs_ofi_target_of(struct rs_ofi_endpoint *endpoint, int pe) {
  const struct address *address = address_of(endpoint, pe), *own = address_of(endpoint, rs_job.pe);
  if (strcmp(address->provider, own->provider) != 0)
    rs_fatal("this PE uses libfabric's provider %s, but PE %d uses %s; give all the same FI_PROVIDER", own->provider,
             pe, address->provider);
  struct rs_ofi_target target = {.heap = address->heap, .key = address->key};
  if (address->format != own->format || fi_av_insert(endpoint->peers, address->name, 1, &target.address, 0, NULL) != 1)
    rs_fatal("libfabric cannot reach PE %d over %s; %s", pe, endpoint->base.transports.chars,
             rs_advice("name devices of one network in ROC_SHMEM_NIC"));
  return target;
}

int rs_ofi_arm(struct rs_worker *worker) {
  struct rs_ofi_endpoint *endpoint = (struct rs_ofi_endpoint *)worker;
  if (endpoint->event_fd >= 0) {
    const int result = fi_trywait(endpoint->fabric, (struct fid *[]){&endpoint->completions->fid}, 1);
    if (result == -FI_EAGAIN || result == -FI_EINTR) return -1;
    rs_ofi_check(result, "fi_trywait");
    return endpoint->event_fd;
  }
  const uint64_t now = rs_now();
  if (!endpoint->idle_since) endpoint->idle_since = now;
  const uint64_t sleep = rs_min(SHORTEST_SLEEP + (now - endpoint->idle_since) / 64, LONGEST_SLEEP);
  /* This also takes back the last expiry. */
  timerfd_settime(endpoint->timer_fd, 0, &(struct itimerspec){.it_value = rs_timespec(sleep)}, NULL);
  return endpoint->timer_fd;
}
