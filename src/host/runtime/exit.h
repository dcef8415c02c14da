/* Follows the process's exit, so that the library outlives the program's exit handlers and static destructors, and
 * knows in them whether the program has failed. */
#ifndef RS_EXIT_H
#define RS_EXIT_H

#include <stdbool.h>

/* Has `end` called after all of those, in this process but not in its forked children. */
void rs_exit_watch(void (*end)(bool has_failed));

bool rs_exit_is_watched(void);
bool rs_is_exiting(void);

#endif
