/* Makes the executable's globals and statics shareable, by moving them onto an anonymous file at the same address. */
#ifndef RS_GLOBALS_H
#define RS_GLOBALS_H

#include "transport/ipc.h"

/* Done once in a process, and never undone. No other thread may write a global meanwhile. */
const struct rs_shared *rs_globals_share(void);

/* Whether the bytes are constants of the executable, which are the same on every PE. */
bool rs_globals_are_constant(const void *pointer, size_t bytes);

#endif
