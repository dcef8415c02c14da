/* One endpoint of libfabric's, with all that it needs: its domain, queue and registrations, and a way to sleep. */
#ifndef RS_OFI_ENDPOINT_H
#define RS_OFI_ENDPOINT_H

#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>

#include "transport/net/drivers/driver.h"
#include "transport/net/drivers/ofi_library.h"

enum { RS_OFI_MOST_RECEIVES = 256 };

struct rs_ofi_endpoint {
  struct rs_worker base;
  struct fi_info *info;
  struct fid_fabric *fabric;
  struct fid_domain *domain;
  struct fid_av *peers;
  struct fid_cq *completions;
  struct fid_ep *handle;
  /* It has the same peers and queue, but connections of its own. Only a job that reaches other hosts by tcp has one. */
  struct fid_ep *second_handle;
  bool is_second_enabled;
  uint64_t next_key;
  int event_fd, timer_fd; /* one of them is -1 */
  uint64_t idle_since;    /* for the timer; zero after an event */
};

/* `base.options` must be set. */
enum rs_status rs_ofi_endpoint_open(struct rs_ofi_endpoint *endpoint);
/* Calls `release` when the provider has let go of all buffers, to close the caller's own registrations. */
void rs_ofi_endpoint_close(struct rs_ofi_endpoint *endpoint, void (*release)(struct rs_ofi_endpoint *));

/* Enables `second_handle`, which until then costs progress nothing. */
void rs_ofi_enable_second_handle(struct rs_ofi_endpoint *endpoint);

/* For host memory that the endpoint's own operations use. Null if the provider needs no registration of that. */
struct fid_mr *rs_ofi_register(struct rs_ofi_endpoint *endpoint, void *base, size_t bytes, uint64_t access);
static inline void *rs_ofi_descriptor(struct fid_mr *region) { return region ? fi_mr_desc(region) : NULL; }

/* As the driver's. */
enum rs_status rs_ofi_address(struct rs_worker *worker, struct rs_span *room);
bool rs_ofi_enroll(struct rs_worker *worker, struct rs_segment *own, struct rs_span *room);
void rs_ofi_forget(struct rs_worker *worker, struct rs_key *key);
int rs_ofi_arm(struct rs_worker *worker);

/* A packed key: a segment's start and its key, as an RDMA operation names them. */
struct rs_ofi_key {
  uint64_t start, key;
};

/* How to reach a PE; FI_ADDR_NOTAVAIL if there is no way, which fails the job. Call it once for each. */
fi_addr_t rs_ofi_target_of(struct rs_ofi_endpoint *endpoint, int pe);

#endif
