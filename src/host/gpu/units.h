/* The program's translation units, each of which holds a copy of the default job's device state. */
#ifndef RS_UNITS_H
#define RS_UNITS_H

#include "common/message.h"

/* Whether the program has device code of its own. */
bool rs_units_exist(void);

/* What leaves a unit waiting, in place of being an error. HIP has yet to hear of a unit's symbol while one of its
 * static constructors is calling init, and anything may go wrong while another thread is loading it. */
enum rs_tolerance { RS_NO_ERROR, RS_UNKNOWN_SYMBOL, RS_ANY_ERROR };
/* Readies the GPU for the default job if that has not been done, and fills every waiting unit. */
enum rs_status rs_units_attach(enum rs_tolerance tolerance);
/* Empties every unit. */
void rs_units_detach(void);

#endif
