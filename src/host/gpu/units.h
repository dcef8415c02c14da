/* The translation units that hold a copy of the device state. */
#ifndef RS_UNITS_H
#define RS_UNITS_H

#include <roc_shmem/device/abi/state.h>
#include <stdbool.h>

/* Whether the program has device code of its own. */
bool rs_units_exist(void);

/* Readies the GPU if that has not been done, and fills every waiting unit. One that is still being loaded by another
 * thread is left waiting, unless `insist` makes that an error. */
void rs_units_attach(bool insist);
/* Insists, except on a unit that HIP has yet to hear of, as when one of its static constructors is calling init. */
void rs_units_attach_at_init(void);
/* Empties every unit. */
void rs_units_detach(void);

#endif
