/* The process's resource limits, as causes of failure. */
#ifndef RS_LIMITS_H
#define RS_LIMITS_H

#include <errno.h>
#include <string.h>

#include "common/message.h"

/* The remedy for a failure that has just happened: to raise ulimit -n or -v if the process has run into one of them,
 * or else `usual`. It reads errno and leaves it as it was. The text lasts until this thread's next call. */
const char *rs_advice(const char *usual);

/* Sets the error for a system call that has just failed for want of memory or descriptors. */
#define RS_SYSTEM_FAILURE(name) RS_FAILURE(name " failed: %s; %s", strerror(errno), rs_advice("free some memory"))

/* Ask before growing a file, anonymous ones too: the kernel answers one that outgrows ulimit -f with SIGXFSZ. */
bool rs_file_size_is_allowed(size_t bytes);
/* That limit, in bytes; SIZE_MAX if there is none. */
size_t rs_file_size_limit(void);

/* Whether so many more descriptors can be opened. */
bool rs_descriptors_are_free(int count);

#endif
