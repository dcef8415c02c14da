#include "host/memory/sharing.h"

#include <sys/mman.h>
#include <unistd.h>

#include "common/limits.h"
#include "host/bootstrap/bootstrap.h"
#include "transport/handover.h"
#include "transport/local/releases.h"
#include "transport/network.h"

enum rs_status rs_make_like_heap(struct rs_job *job, const char *name, size_t bytes, const char *advice,
                                 struct rs_shared *shared) {
  if (!job->gpu->holds_heap) return rs_ipc_create_host(name, bytes, advice, shared);
  RS_ON_GPU(job);
  return rs_ipc_create_device(job->settings.device_memory == RS_UNCACHED, bytes, advice, shared);
}

static bool is_file(const struct rs_share *share) { return share->handle.is_exported && share->handle.fd >= 0; }
static bool is_on_gpu(const struct rs_share *share) {
  return share->handle.fd < 0 && rs_segment_of(share->address) != RS_GLOBALS;
}

/* Globals that could not be shared are left to their owner's proxy. */
static bool is_missing(const struct rs_group *group, const struct rs_sharing *sharing, int rank) {
  const struct rs_share *share = &sharing->shares[rank];
  return rs_is_mapped(group->job, rs_pe_in(group, rank)) && !share->base && share->handle.bytes &&
         (is_file(share) || is_on_gpu(share));
}

static void map_by_handle(const struct rs_group *group, struct rs_sharing *sharing) {
  for (int rank = 0; rank < group->size; rank++) {
    struct rs_share *share = &sharing->shares[rank];
    struct rs_text cause = {0};
    if (is_missing(group, sharing, rank) && !(share->base = rs_ipc_map(&share->handle, &cause)) &&
        !sharing->problem.length)
      rs_text_add(&sharing->problem, "cannot map the memory of PE %d (%s%s)", rs_pe_in(group, rank), cause.chars,
                  is_file(share) ? ", nor did it come over a socket" : "");
  }
}

/* The rank of the neighbour so many places on, in a ring of the members on this node. */
static int neighbour_at(const struct rs_group *group, int places, int step) {
  int rank = group->rank;
  while (places) {
    rank = (rank + step + group->size) % group->size;
    places -= rs_is_mapped(group->job, rs_pe_in(group, rank));
  }
  return rank;
}

/* In each round a PE hears from one other, so no socket's queue overflows, and nobody waits on a socket. */
static enum rs_status hand_over_in_rounds(const struct rs_group *group, struct rs_sharing *sharing, int socket,
                                          const uint64_t *names) {
  struct rs_job *job = group->job;
  RS_AUTO_FREE int *locals = rs_allocate((size_t)job->n_pes, sizeof *locals);
  int most_locals = 0;
  for (int rank = 0; rank < group->size; rank++)
    if (++locals[job->peers[rs_pe_in(group, rank)].node] > most_locals) most_locals++;
  for (int round = 1; round < most_locals; round++) {
    const bool takes_part = round < locals[job->peers[job->pe].node];
    const int to = neighbour_at(group, round, 1), from = neighbour_at(group, round, -1);
    struct rs_share *own = &sharing->shares[group->rank], *other = &sharing->shares[from];
    if (takes_part && names[to] && is_file(own)) rs_handover_send(socket, names[to], &own->handle);
    RS_TRY(rs_group_meet(group));
    const int fd =
        takes_part && names[group->rank] && is_file(other) ? rs_handover_receive(socket, &other->handle) : -1;
    if (fd >= 0 && !other->base) other->base = rs_ipc_map_file(&other->handle, fd);
    if (fd >= 0) close(fd);
    RS_TRY(rs_group_meet(group));
  }
  return RS_OK;
}

static enum rs_status hand_over_missing_files(const struct rs_group *group, struct rs_sharing *sharing) {
  RS_GATHER(group, bool, lack, &(bool){sharing->problem.length > 0});
  if (!memchr(lack, true, (size_t)group->size)) return RS_OK;
  uint64_t name;
  rs_bootstrap_secret(&name, sizeof name);
  const int socket = rs_handover_listen(name |= 1);
  RS_AUTO_FREE uint64_t *names =
      group->gather(group, &(uint64_t){socket >= 0 && sharing->problem.length ? name : 0}, sizeof name);
  const enum rs_status status = names ? hand_over_in_rounds(group, sharing, socket, names) : rs_status();
  if (socket >= 0) close(socket);
  bool is_whole = true;
  for (int rank = 0; rank < group->size; rank++) is_whole &= !is_missing(group, sharing, rank);
  if (is_whole) sharing->problem.length = 0;
  return status;
}

enum rs_status rs_sharing_map(const struct rs_group *group, struct rs_shared own, rs_address address, bool is_borrowed,
                              struct rs_sharing **result) {
  struct rs_job *job = group->job;
  struct rs_sharing *sharing = *result = rs_allocate(1, sizeof *sharing);
  *sharing = (struct rs_sharing){.holders = 1,
                                 .process = getpid(),
                                 .device = -1,
                                 .size = group->size,
                                 .rank = group->rank,
                                 .is_borrowed = is_borrowed,
                                 .segments = rs_allocate((size_t)group->size, sizeof(void *)),
                                 .shares = rs_allocate((size_t)group->size, sizeof *sharing->shares)};
  struct rs_share *mine = &sharing->shares[group->rank];
  *mine = (struct rs_share){own.handle, address, (uintptr_t)own.span.base, own.span.base, false};
  const bool is_hips = is_on_gpu(mine);
  if (is_hips) sharing->device = job->gpu->device;
  if (own.span.base) {
    struct rs_segment *segment = sharing->segments[group->rank] =
        rs_segment_open(job, job->pe,
                        (struct rs_segment){.address = address,
                                            .bytes = own.handle.bytes,
                                            .base = mine->base,
                                            .for_cpu = mine->base,
                                            .for_gpu = is_hips ? mine->base : NULL,
                                            .owners_base = mine->owners_base,
                                            .is_on_gpu = is_hips});
    if (segment)
      mine->address = segment->address;
    else
      rs_warn("this PE has %d teams and attached buffers between them; let go of some", RS_OWN_SEGMENTS);
  }
  RS_GATHER(group, struct rs_share, offers, sharing->segments[group->rank] ? mine : &(struct rs_share){0});
  for (int rank = 0; rank < group->size; rank++) {
    offers[rank].base = NULL;
    if (rank != group->rank) sharing->shares[rank] = offers[rank];
  }
  if (job->gpu->holds_heap && address != rs_address_in(RS_CONTROL, 0) && !is_borrowed) {
    RS_ON_DEVICE(sharing->device = job->gpu->device);
    map_by_handle(group, sharing);
    return RS_OK;
  }
  map_by_handle(group, sharing);
  return hand_over_missing_files(group, sharing);
}

/* Those that remain in a node have mapped each other. */
enum rs_status rs_settle_nodes(const struct rs_group *group, const struct rs_text *problem) {
  struct rs_job *job = group->job;
  if (problem->length)
    rs_warn("%s, so this PE will reach all others through the network, which is slower; %s", problem->chars,
            rs_advice("the PEs of a host should share their PID and network namespaces"));
  RS_GATHER(group, bool, have_mapped, &(bool){!problem->length});
  RS_AUTO_FREE int *successors = rs_allocate((size_t)job->n_pes, sizeof *successors);
  for (int pe = 0; pe < job->n_pes; pe++) {
    int *successor = &successors[job->peers[pe].node];
    if (have_mapped[pe] && !*successor) *successor = pe + 1;
    job->peers[pe].node = have_mapped[pe] ? *successor - 1 : pe;
  }
  return RS_OK;
}

void rs_sharing_open(const struct rs_group *group, struct rs_sharing *sharing) {
  struct rs_job *job = group->job;
  for (int rank = 0; rank < group->size; rank++) {
    const struct rs_share *share = &sharing->shares[rank];
    const int pe = rs_pe_in(group, rank);
    if (rank == group->rank || !share->handle.bytes) continue;
    char *base = rs_is_mapped(job, pe) ? share->base : NULL;
    const bool is_hips = is_on_gpu(share);
    pthread_mutex_lock(&job->segments->learning);
    if (!rs_is_mapped(job, pe)) rs_network_forget_region(job, pe, share->address);
    pthread_mutex_unlock(&job->segments->learning);
    sharing->segments[rank] =
        rs_segment_open(job, pe,
                        (struct rs_segment){.address = share->address,
                                            .bytes = share->handle.bytes,
                                            .base = base,
                                            .for_cpu = !is_hips || job->peers[pe].is_gpu_reached ? base : NULL,
                                            .for_gpu = is_hips ? base : NULL,
                                            .owners_base = share->owners_base,
                                            .is_on_gpu = is_hips});
  }
}

static enum rs_status complete(const struct rs_group *group, struct rs_sharing *sharing, bool *is_whole) {
  if (sharing->problem.length) rs_warn("%s; %s", sharing->problem.chars, rs_advice("free some memory"));
  RS_GATHER(group, bool, have_all, &(bool){sharing->segments[group->rank] && !sharing->problem.length});
  if (memchr(have_all, false, (size_t)group->size)) return RS_OK;
  rs_sharing_open(group, sharing);
  RS_TRY(rs_network_enroll(group, sharing->segments));
  *is_whole = true;
  return RS_OK;
}

struct rs_sharing *rs_share(const struct rs_group *group, struct rs_shared own, rs_address address) {
  struct rs_sharing *sharing;
  bool is_whole = false;
  if (!rs_sharing_map(group, own, address, false, &sharing) && !complete(group, sharing, &is_whole) && is_whole)
    return sharing;
  rs_sharing_close(group->job, sharing);
  return NULL;
}

enum rs_status rs_sharing_pin(struct rs_job *job, struct rs_sharing *sharing) {
  RS_ON_GPU(job);
  for (int rank = 0; rank < sharing->size; rank++) {
    struct rs_segment *segment = sharing->segments[rank];
    if (!segment->base || segment->for_gpu) continue;
    RS_TRY(
        RS_HIP_STATUS(hipHostRegister(segment->base, segment->bytes, hipHostRegisterMapped | hipHostRegisterPortable)));
    sharing->device = job->gpu->device;
    sharing->shares[rank].is_pinned = true;
    RS_HIP(hipHostGetDevicePointer((void **)&segment->for_gpu, segment->base, 0));
  }
  return RS_OK;
}

enum rs_status rs_sharing_pin_in_place(struct rs_job *job, struct rs_sharing *sharing) {
  RS_TRY(rs_sharing_pin(job, sharing));
  if (sharing->segments[sharing->rank]->for_gpu == sharing->segments[sharing->rank]->base) return RS_OK;
  return RS_FAILURE(
      "this GPU gives registered host memory an address of its own, so kernels cannot use a host heap; set "
      "ROC_SHMEM_HEAP=device");
}

static void unmap(void *argument) {
  struct rs_sharing *sharing = argument;
  for (int rank = 0; rank < sharing->size; rank++) {
    const struct rs_share *share = &sharing->shares[rank];
    const bool is_own = rank == sharing->rank;
    if (!share->base || (is_own && sharing->is_borrowed)) continue;
    if (share->is_pinned) RS_HIP(hipHostUnregister(share->base));
    if (is_on_gpu(share)) {
      RS_HIP((is_own ? hipFree : hipIpcCloseMemHandle)(share->base));
    } else {
      munmap(share->base, share->handle.bytes);
      if (is_own) close(share->handle.fd);
    }
  }
  free(sharing->shares);
  free(sharing->segments);
  free(sharing);
}

void rs_sharing_let_go(struct rs_sharing *sharing) {
  /* HIP does not work in a forked child. */
  if (--sharing->holders == 0 && getpid() == sharing->process) rs_release_later(sharing->device, unmap, sharing);
}

void rs_sharing_close(struct rs_job *job, struct rs_sharing *sharing) {
  if (!sharing) return;
  for (int rank = 0; rank < sharing->size; rank++) {
    if (!sharing->segments[rank]) continue;
    rs_network_close_segment(job, sharing->segments[rank]);
  }
  rs_sharing_let_go(sharing);
}
