// How a kernel built in the ordinary way ends the job. Bad arguments are found by the proxy, if they reach it.
#include "endings.hpp"

#include "plugin.hpp"

CASE(global_exit_from_a_kernel) { end_by(exit_with_7); }
CASE(two_lanes_set_one_lock) { end_by(same_lock); }
CASE(pe_out_of_range) { end_by(absent_pe); }
CASE(address_not_symmetric) { end_by(private_address); }
CASE(transfer_past_the_heap) { end_by(past_the_heap); }

CASE(a_unit_never_attached) {
  const Array<int> word(1);
  Plugin().greet_next_pe(word);
  CHECK_THAT(false, "%s", "the kernel returned");
}
