// NVSHMEM's calls that kernels can make and that the other lists lack. The scopes' suffixes are renamed afterwards.

#define RS_API_MEETING(S, Group, SIDE, name, kind)                                                             \
  static SIDE int RS_API(name##S)(rs_team_handle team) {                                                       \
    return detail::synchronize<detail::Group, kind>(__func__, detail::default_context(), team), team ? 0 : -1; \
  }
RS_SCOPES(RS_API_MEETING, barrier, RS_BARRIER)
RS_SCOPES(RS_API_MEETING, sync, RS_SYNC)
RS_SCOPES(RS_API_MEETING, team_sync, RS_SYNC)
RS_FORM(RS_PLAIN, RS_BOTH, void, fence, (), (fence<detail::Thread>), detail::default_context())
static RS_BOTH void *RS_API(ptr)(const void *dest, int pe) {
  return RS_ON_EITHER(pointer, __func__, RS_TEAM_WORLD, dest, pe);
}
static RS_BOTH void *RS_APIX(mc_ptr)(rs_team_handle team, const void *ptr) { return (void)team, (void)ptr, nullptr; }
static RS_BOTH void RS_APIX(signal_op)(uint64_t *sig_addr, uint64_t signal, int sig_op, int pe) {
  detail::put_signal<detail::Thread>(__func__, detail::default_context(), nullptr, nullptr, 0, 1, sig_addr, signal,
                                     sig_op, pe, RS_NONBLOCKING);
}
