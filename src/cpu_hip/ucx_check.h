/* Stands between the library and UCX, to hold its sends to the rules of a strict bus. */
#ifndef CPU_HIP_UCX_CHECK_H
#define CPU_HIP_UCX_CHECK_H

#include <ucp/api/ucp.h>

/* Returns a function that checks a send and passes it on to `send`. */
__typeof__(ucp_am_send_nbx) *cpu_ucx_guard(__typeof__(ucp_am_send_nbx) *send);

#endif
