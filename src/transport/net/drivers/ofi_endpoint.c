#include "transport/net/drivers/ofi_endpoint.h"

#include <rdma/fi_cm.h>
#include <signal.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "common/job.h"
#include "common/limits.h"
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
  uint32_t format;
  char provider[28];
  char name[FI_NAME_MAX * 4]; /* the endpoint's */
};

static bool has_mode(const struct rs_ofi_endpoint *endpoint, int mode) {
  return endpoint->info->domain_attr->mr_mode & mode;
}

static int try_to_register(struct rs_ofi_endpoint *endpoint, struct rs_span memory, uint64_t access,
                           enum fi_hmem_iface kind, struct fid_mr **region_out) {
  struct rs_job *job = endpoint->base.job;
  struct fi_mr_attr attributes = {.mr_iov = &(struct iovec){memory.base, memory.bytes},
                                  .iov_count = 1,
                                  .access = access,
                                  .requested_key = endpoint->next_key++ & UINT32_MAX,
                                  .iface = kind};
  if (kind == FI_HMEM_CUDA) attributes.device.cuda = job->gpu->device;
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
    rs_worker_error(&endpoint->base, "libfabric cannot register %s at %p (%s); %s", rs_text_of_size(bytes).chars, base,
                    rs_ofi_library.strerror(-result), rs_advice("raise ulimit -l"));
  return region;
}

static bool knows_gpu(const struct rs_ofi_endpoint *endpoint) {
  return GPU_MEMORY == FI_HMEM_SYSTEM || endpoint->info->caps & FI_HMEM;
}

static void choose_rdma(struct rs_ofi_endpoint *endpoint) {
  struct rs_job *job = endpoint->base.job;
  struct rs_worker *worker = &endpoint->base;
  const bool is_unknown = rs_is_heap_on_discrete_gpu(job) && !knows_gpu(endpoint);
  if (is_unknown && rs_has_several_nodes(job))
    rs_text_add(
        &worker->heap_problem,
        "libfabric's %s does not take GPU memory, so between nodes the CPU reads the device heap, a hundred "
        "times more slowly than an adapter would; use a libfabric built for this GPU, and a provider with FI_HMEM",
        worker->transports.chars);
  worker->has_rdma = rs_wants_rdma(job, worker->has_adapter) && !(is_unknown && job->settings.rdma == RS_AUTO);
}

bool rs_ofi_enroll(struct rs_worker *worker, struct rs_segment *own, struct rs_span *room) {
  struct rs_job *job = worker->job;
  struct rs_ofi_endpoint *endpoint = (struct rs_ofi_endpoint *)worker;
  /* libfabric reads its setting for dma-buf at the first registration of GPU memory, which is the team table's. */
  const bool is_first = rs_segment_of(own->address) == RS_TEAM_TABLE;
  const struct rs_loading loading = is_first ? rs_ofi_begin_opening(job) : (struct rs_loading){0};
  struct fid_mr *region;
  const int result = try_to_register(endpoint, (struct rs_span){own->base, own->bytes},
                                     FI_READ | FI_WRITE | FI_REMOTE_READ | FI_REMOTE_WRITE,
                                     own->is_on_gpu && knows_gpu(endpoint) ? GPU_MEMORY : FI_HMEM_SYSTEM, &region);
  rs_loading_end(&loading);
  if (result == 0) {
    rs_key_of(worker, own)->registration = region;
    const struct rs_ofi_key key = {has_mode(endpoint, FI_MR_VIRT_ADDR) ? (uintptr_t)own->base : 0, fi_mr_key(region)};
    return !rs_worker_fill(worker, room, &key, sizeof key);
  }
  if (worker->heap_problem.length) return false;
  rs_text_add(
      &worker->heap_problem, "libfabric cannot register the heap (%s), so between nodes the CPU copies all data%s",
      rs_ofi_library.strerror(-result),
      rs_is_heap_on_discrete_gpu(job)
          ? ", a hundred times more slowly than an adapter would; use a libfabric "
            "built for this GPU, with a peer-memory driver or with dma-buf, for which it needs " RS_KERNEL_CONFIGURATION
          : "; raise ulimit -l");
  return false;
}

static void close_object(struct fid *object) {
  const int result = object ? fi_close(object) : 0;
  /* A provider may still count operations that were cut short. That costs memory, and is no reason to fail a job. */
  if (result != 0) rs_debug("fi_close failed: %s", rs_ofi_library.strerror(-result));
}

void rs_ofi_forget(struct rs_worker *worker, struct rs_key *key) {
  (void)worker;
  close_object(key->registration);
  key->registration = NULL;
}

/* It has room for every operation that can be posted at once, since an adapter's queue cannot grow. On Slingshot each
 * unexpected message takes room too, so its own default, which is far larger, stands. */
static enum rs_status open_completions(struct rs_ofi_endpoint *endpoint) {
  const bool is_slingshot = !strcmp(endpoint->info->fabric_attr->prov_name, "cxi");
  struct fi_cq_attr queue = {.size = is_slingshot ? 0 : endpoint->info->tx_attr->size + RS_OFI_MOST_RECEIVES,
                             .format = FI_CQ_FORMAT_MSG,
                             .wait_obj = FI_WAIT_FD};
  /* Before libfabric 2.1, Slingshot's descriptor misses events. */
  const bool trusts_descriptor = !is_slingshot || rs_ofi_library.version() >= FI_VERSION(2, 1);
  if (trusts_descriptor && fi_cq_open(endpoint->domain, &queue, &endpoint->completions, NULL) == 0) {
    if (fi_control(&endpoint->completions->fid, FI_GETWAIT, &endpoint->event_fd) == 0) return RS_OK;
    endpoint->event_fd = -1;
    close_object(&endpoint->completions->fid);
    endpoint->completions = NULL;
  }
  queue.wait_obj = FI_WAIT_NONE;
  RS_TRY(RS_OFI(&endpoint->base, fi_cq_open(endpoint->domain, &queue, &endpoint->completions, NULL)));
  endpoint->timer_fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC);
  return endpoint->timer_fd >= 0 ? RS_OK : RS_SYSTEM_FAILURE("timerfd_create");
}

/* The peers are bound at once, since rxm crashes in closing an endpoint that has none. */
static enum rs_status open_handle(const struct rs_ofi_endpoint *endpoint, struct fid_ep **handle) {
  RS_TRY(RS_OFI(&endpoint->base, fi_endpoint(endpoint->domain, endpoint->info, handle, NULL)));
  return RS_OFI(&endpoint->base, fi_ep_bind(*handle, &endpoint->peers->fid, 0));
}

static enum rs_status enable(const struct rs_ofi_endpoint *endpoint, struct fid_ep *handle) {
  RS_TRY(RS_OFI(&endpoint->base, fi_ep_bind(handle, &endpoint->completions->fid, FI_TRANSMIT | FI_RECV)));
  return RS_OFI(&endpoint->base, fi_enable(handle));
}

void rs_ofi_enable_second_handle(struct rs_ofi_endpoint *endpoint) {
  if (!endpoint->is_second_enabled) enable(endpoint, endpoint->second_handle);
  endpoint->is_second_enabled = true;
}

static enum rs_status open_objects(struct rs_ofi_endpoint *endpoint) {
  struct rs_job *job = endpoint->base.job;
  struct fi_info *info = endpoint->info;
  RS_TRY(rs_ofi_check(&endpoint->base, rs_ofi_library.fabric(info->fabric_attr, &endpoint->fabric, NULL), "fi_fabric"));
  RS_TRY(RS_OFI(&endpoint->base, fi_domain(endpoint->fabric, info, &endpoint->domain, NULL)));
  struct fi_av_attr peers = {.type = info->domain_attr->av_type, .count = (size_t)job->n_pes};
  RS_TRY(RS_OFI(&endpoint->base, fi_av_open(endpoint->domain, &peers, &endpoint->peers, NULL)));
  RS_TRY(open_completions(endpoint));
  RS_TRY(open_handle(endpoint, &endpoint->handle));
  RS_TRY(enable(endpoint, endpoint->handle));
  /* It is made now, while our settings hold: endpoints whose settings differ refuse each other. */
  return !endpoint->base.has_adapter && rs_spans_hosts(job) ? open_handle(endpoint, &endpoint->second_handle) : RS_OK;
}

enum rs_status rs_ofi_endpoint_open(struct rs_ofi_endpoint *endpoint) {
  struct rs_job *job = endpoint->base.job;
  struct rs_worker *worker = &endpoint->base;
  endpoint->event_fd = endpoint->timer_fd = -1;
  RS_TRY(rs_ofi_load());
  rs_debug("using libfabric %u.%u", FI_MAJOR(rs_ofi_library.version()), FI_MINOR(rs_ofi_library.version()));
  __attribute__((cleanup(rs_loading_end), unused)) const struct rs_loading loading = rs_ofi_begin_opening(job);
  struct fi_info *info =
      rs_ofi_choose(job, worker->options.devices, job->gpu->holds_heap && GPU_MEMORY != FI_HMEM_SYSTEM);
  if (!(endpoint->info = info)) return rs_status();
  rs_text_add(&worker->transports, "%s/%s", info->fabric_attr->prov_name, info->domain_attr->name);
  worker->has_adapter = rs_ofi_is_adapter(info);
  /* Where we choose the keys, one job's heap should not answer to another's. */
  endpoint->next_key = job->key;

  /* The shm, psm2, psm3 and opx providers take signals as they open, and have no setting against it. */
  struct sigaction before[NSIG] = {0}, after;
  for (int signal = 1; signal < NSIG; signal++) sigaction(signal, NULL, &before[signal]);
  const enum rs_status status = open_objects(endpoint);
  for (int signal = 1; signal < NSIG; signal++)
    if (sigaction(signal, NULL, &after) == 0 && after.sa_handler != before[signal].sa_handler)
      sigaction(signal, &before[signal], NULL);
  choose_rdma(endpoint);
  return status;
}

void rs_ofi_endpoint_close(struct rs_ofi_endpoint *endpoint, void (*release)(struct rs_ofi_endpoint *)) {
  close_object((struct fid *)endpoint->second_handle);
  /* Some providers keep an endpoint while memory is bound to it, and others the memory while an operation uses it. */
  const bool is_closed = !endpoint->handle || fi_close(&endpoint->handle->fid) == 0;
  release(endpoint);
  rs_worker_forget_keys(&endpoint->base);
  void *const rest[] = {is_closed ? NULL : endpoint->handle, endpoint->completions, endpoint->peers, endpoint->domain,
                        endpoint->fabric};
  for (size_t i = 0; i < RS_LENGTH(rest); i++) close_object(rest[i]);
  if (endpoint->timer_fd >= 0) close(endpoint->timer_fd);
  if (endpoint->info) rs_ofi_library.freeinfo(endpoint->info);
}

enum rs_status rs_ofi_address(struct rs_worker *worker, struct rs_span *room) {
  const struct rs_ofi_endpoint *endpoint = (struct rs_ofi_endpoint *)worker;
  struct address address = {.format = endpoint->info->addr_format};
  size_t bytes = sizeof address.name;
  RS_TRY(RS_OFI(worker, fi_getname(&endpoint->handle->fid, address.name, &bytes)));
  snprintf(address.provider, sizeof address.provider, "%s", endpoint->info->fabric_attr->prov_name);
  return rs_worker_fill(worker, room, &address, offsetof(struct address, name) + bytes);
}

fi_addr_t rs_ofi_target_of(struct rs_ofi_endpoint *endpoint, int pe) {
  const struct rs_worker *worker = &endpoint->base;
  const struct address *address = rs_address_of(worker, pe), *own = rs_address_of(worker, worker->job->pe);
  fi_addr_t target = FI_ADDR_NOTAVAIL;
  if (strcmp(address->provider, own->provider) != 0)
    rs_worker_error(worker, "this PE uses libfabric's provider %s, but PE %d uses %s; give all the same FI_PROVIDER",
                    own->provider, pe, address->provider);
  else if (address->format != own->format || fi_av_insert(endpoint->peers, address->name, 1, &target, 0, NULL) != 1)
    rs_worker_error(worker, "libfabric cannot reach PE %d over %s; %s", pe, worker->transports.chars,
                    rs_advice("name devices of one network in ROC_SHMEM_NIC"));
  return target;
}

int rs_ofi_arm(struct rs_worker *worker) {
  struct rs_ofi_endpoint *endpoint = (struct rs_ofi_endpoint *)worker;
  if (endpoint->event_fd >= 0) {
    const int result = fi_trywait(endpoint->fabric, (struct fid *[]){&endpoint->completions->fid}, 1);
    if (result == -FI_EAGAIN || result == -FI_EINTR) return -1;
    rs_ofi_check(worker, result, "fi_trywait");
    return endpoint->event_fd;
  }
  const uint64_t now = rs_now();
  if (!endpoint->idle_since) endpoint->idle_since = now;
  const uint64_t sleep = rs_min(SHORTEST_SLEEP + (now - endpoint->idle_since) / 64, LONGEST_SLEEP);
  /* This also takes back the last expiry. */
  timerfd_settime(endpoint->timer_fd, 0, &(struct itimerspec){.it_value = rs_timespec(sleep)}, NULL);
  return endpoint->timer_fd;
}
