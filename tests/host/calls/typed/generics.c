/* Calls every C11 generic with every type, typedefs included. */
#include "calls.h"

void run_generics(void) {
  GENERIC_CALLS
  settle();
}
