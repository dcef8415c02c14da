/* Loads the network libraries on first use, and keeps them from taking over the process's signals. */
#ifndef RS_LOADER_H
#define RS_LOADER_H

#include "common/message.h"

#define RS_UCX_FILE "libucp.so.0"
#define RS_OFI_FILE "libfabric.so.1"

/* As getenv, which may crash while another thread, opening another job's network, changes the environment. */
const char *rs_getenv(const char *variable);

/* The variables that we have put in the environment for a library that reads them as it starts. */
struct rs_loading {
  const char *variables[12];
  size_t count;
};

/* These bracket whatever may load UCX or libfabric, as MPI_Init may. The first suggests to each library that it leave
 * signals alone. The second takes all suggestions back, so that child processes do not inherit them. */
struct rs_loading rs_loading_begin(void);
void rs_loading_end(const struct rs_loading *loading);
/* Sets the variable until rs_loading_end, unless the user has set it. */
void rs_loading_suggest(struct rs_loading *loading, const char *variable, const char *value);

struct rs_import {
  const char *name;
  void *pointer; /* the address of the function pointer to fill */
};

/* Takes the copy of `file` that the process already has, or else looks in LD_LIBRARY_PATH, in `folder` and in the
 * system's folders. It is never unloaded, since these libraries leave hooks behind. The functions are filled in order,
 * so the last one says whether all are. Returns what went wrong, or an empty text. */
struct rs_text rs_load(const char *file, const char *folder, const struct rs_import *functions, size_t count);

/* For an exit handler. Puts the ELF destructors of UCX and libfabric, whoever loaded them, after ours, which ends the
 * job. */
void rs_destroy_networks_last(void);

#endif
