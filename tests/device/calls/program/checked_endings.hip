// A kernel built with checks finds bad arguments itself, on any route, and names the call.
#define ROC_SHMEM_CHECK
#include "endings.hpp"

CASE(checked_pe_out_of_range) { end_by(absent_pe); }
CASE(checked_address_not_symmetric) { end_by(private_address); }
CASE(checked_transfer_past_the_heap) { end_by(past_the_heap); }
