/* Memory that the processes of one machine share: anonymous files for the host's, IPC handles for a GPU's. */
#ifndef RS_IPC_H
#define RS_IPC_H

#include "transport/local/segments.h"

/* All that another process needs to map it. */
struct rs_ipc_handle {
  uint64_t bytes;
  int32_t pid, fd; /* fd is negative for device memory */
  bool is_exported;
  unsigned char device_handle[64];
  uint64_t pid_space; /* in which `pid` means its owner */
  uint64_t file;      /* the inode that `fd` must lead to */
};

struct rs_shared {
  struct rs_span span;
  struct rs_ipc_handle handle;
};

/* Equal for processes that share a namespace of this kind, such as "pid". */
uint64_t rs_namespace_of(const char *kind);

/* Zeroed pages that cost nothing until touched and leave no file behind. `advice` is for when there is no room. */
enum rs_status rs_ipc_create_host(const char *name, size_t bytes, const char *advice, struct rs_shared *shared);
/* On the current device, and never coarse-grained. */
enum rs_status rs_ipc_create_device(bool is_uncached, size_t bytes, const char *advice, struct rs_shared *shared);
/* The handle of an anonymous file. */
struct rs_ipc_handle rs_ipc_export_file(int fd, size_t bytes);
/* The handle of a device allocation that starts at `span.base`. */
struct rs_ipc_handle rs_ipc_export_device(struct rs_span span);

/* Returns null, with the reason in `problem`, if it cannot be mapped. */
char *rs_ipc_map(const struct rs_ipc_handle *handle, struct rs_text *problem);
/* The same for host memory whose descriptor has come another way. */
bool rs_ipc_names_file(const struct rs_ipc_handle *handle, int fd);
char *rs_ipc_map_file(const struct rs_ipc_handle *handle, int fd);

#endif
