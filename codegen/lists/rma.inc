// Puts, gets and signals.

#define RS_API_TRANSFER(S, Group, SIDE, HEAD, name, T, size, core, completion)                                       \
  RS_FORM_PAIR(HEAD, SIDE, void, name##S, (T * dest, const T *source, size_t nelems, int pe), (core<detail::Group>), \
               dest, source, nelems, size, pe, completion)
#define RS_API_PUT_SIGNAL(S, Group, SIDE, HEAD, name, T, size, completion)                                          \
  RS_FORM_PAIR(HEAD, SIDE, void, name##S,                                                                           \
               (T * dest, const T *source, size_t nelems, uint64_t *sig_addr, uint64_t signal, int sig_op, int pe), \
               (put_signal<detail::Group>), dest, source, nelems, size, sig_addr, signal, sig_op, pe, completion)
#define RS_API_CONTIGUOUS(HEAD, put_name, get_name, T, size)                     \
  RS_SCOPES(RS_API_TRANSFER, HEAD, put_name, T, size, put, RS_BLOCKING)          \
  RS_SCOPES(RS_API_TRANSFER, HEAD, get_name, T, size, get, RS_BLOCKING)          \
  RS_SCOPES(RS_API_TRANSFER, HEAD, put_name##_nbi, T, size, put, RS_NONBLOCKING) \
  RS_SCOPES(RS_API_TRANSFER, HEAD, get_name##_nbi, T, size, get, RS_NONBLOCKING) \
  RS_SCOPES(RS_API_PUT_SIGNAL, HEAD, put_name##_signal, T, size, RS_BLOCKING)    \
  RS_SCOPES(RS_API_PUT_SIGNAL, HEAD, put_name##_signal_nbi, T, size, RS_NONBLOCKING)
#define RS_API_STRIDED(S, Group, SIDE, HEAD, elements, blocks, T, size, core)                                   \
  RS_FORM_PAIR(HEAD, SIDE, void, elements##S,                                                                   \
               (T * dest, const T *source, ptrdiff_t dst, ptrdiff_t sst, size_t nelems, int pe),                \
               (core<detail::Group>), dest, source, {dst, sst, 1, nelems, size}, pe)                            \
  RS_FORM_PAIR(HEAD, SIDE, void, blocks##S,                                                                     \
               (T * dest, const T *source, ptrdiff_t dst, ptrdiff_t sst, size_t bsize, size_t nblocks, int pe), \
               (core<detail::Group>), dest, source, {dst, sst, bsize, nblocks, size}, pe)
#define RS_API_TYPED_RMA(HEAD, N, T, ...)                                                                            \
  RS_API_CONTIGUOUS(HEAD, N##put, N##get, T, sizeof(RS_VALUE(HEAD, T)))                                              \
  RS_FORM_PAIR(HEAD, RS_BOTH, void, N##p, (T * dest, RS_VALUE(HEAD, T) value, int pe), (put_value), dest, value, pe) \
  RS_FORM_PAIR(HEAD, RS_BOTH, RS_VALUE(HEAD, T), N##g, (const T *source, int pe), (get_value<RS_VALUE(HEAD, T)>),    \
               source, pe)
#define RS_API_TYPED_STRIDED(HEAD, N, T, ...)                                                   \
  RS_SCOPES(RS_API_STRIDED, HEAD, N##iput, N##ibput, T, sizeof(RS_VALUE(HEAD, T)), put_strided) \
  RS_SCOPES(RS_API_STRIDED, HEAD, N##iget, N##ibget, T, sizeof(RS_VALUE(HEAD, T)), get_strided)
#define RS_API_SIZED_RMA(bits, bytes, ...)                                                  \
  RS_API_CONTIGUOUS(RS_PLAIN, put##bits, get##bits, void, bytes)                            \
  RS_SCOPES(RS_API_STRIDED, RS_TEMPLATE, iput##bits, ibput##bits, void, bytes, put_strided) \
  RS_SCOPES(RS_API_STRIDED, RS_TEMPLATE, iget##bits, ibget##bits, void, bytes, get_strided)
RS_FOR_HIP_TYPES(RS_API_TYPED_RMA, )
RS_FOR_TYPES(RS_TEMPLATE, RS_HIP_TYPES, RS_API_TYPED_STRIDED, )
RS_ELEMENT_SIZES(RS_API_SIZED_RMA, )
RS_API_CONTIGUOUS(RS_PLAIN, putmem, getmem, void, 1)

#define RS_API_SIGNALS(S, Group, SIDE, ...)                                                                     \
  RS_FORM_PAIR(RS_PLAIN, SIDE, void, signal_set##S, (uint64_t * sig_addr, uint64_t signal, int pe),             \
               (put_signal<detail::Group>), nullptr, nullptr, 0, 1, sig_addr, signal, RS_SIGNAL_SET, pe,        \
               RS_NONBLOCKING)                                                                                  \
  RS_FORM_PAIR(RS_PLAIN, SIDE, void, signal_add##S, (uint64_t * sig_addr, uint64_t signal, int pe),             \
               (put_signal<detail::Group>), nullptr, nullptr, 0, 1, sig_addr, signal, RS_SIGNAL_ADD, pe,        \
               RS_NONBLOCKING)                                                                                  \
  RS_FORM(RS_PLAIN, SIDE, uint64_t, signal_fetch##S, (const uint64_t *sig_addr), (signal_fetch<detail::Group>), \
          sig_addr)                                                                                             \
  RS_FORM(RS_PLAIN, SIDE, uint64_t, signal_wait_until##S, (uint64_t * sig_addr, int cmp, uint64_t value),       \
          (signal_wait<detail::Group>), sig_addr, cmp, value)
RS_SCOPES(RS_API_SIGNALS, )

// Release 1.6 of AMD's library gave the wavefront and workgroup transfers an extension prefix.
#define RS_API_OLD_TRANSFER(S, Group, SIDE, name, T, size, core, completion)                                      \
  RS_TEMPLATE() SIDE void RS_APIX(name##S)(T * dest, const T *source, size_t nelems, int pe) {                    \
    detail::core<detail::Group>(__func__, detail::default_context(), dest, source, nelems, size, pe, completion); \
  }                                                                                                               \
  RS_TEMPLATE()                                                                                                   \
  SIDE void RS_APIX(ctx_##name##S)(detail::Context ctx, T * dest, const T *source, size_t nelems, int pe) {       \
    detail::core<detail::Group>(__func__, ctx, dest, source, nelems, size, pe, completion);                       \
  }
#define RS_API_OLD_TRANSFERS(put_name, get_name, T, size)                            \
  RS_GROUP_SCOPES(RS_API_OLD_TRANSFER, put_name, T, size, put, RS_BLOCKING)          \
  RS_GROUP_SCOPES(RS_API_OLD_TRANSFER, get_name, T, size, get, RS_BLOCKING)          \
  RS_GROUP_SCOPES(RS_API_OLD_TRANSFER, put_name##_nbi, T, size, put, RS_NONBLOCKING) \
  RS_GROUP_SCOPES(RS_API_OLD_TRANSFER, get_name##_nbi, T, size, get, RS_NONBLOCKING)
#define RS_API_OLD_TYPED_TRANSFERS(name, T, ...) RS_API_OLD_TRANSFERS(name##_put, name##_get, T, sizeof(T))
RS_RMA_BASIC_TYPES(RS_API_OLD_TYPED_TRANSFERS, )
RS_API_OLD_TRANSFERS(putmem, getmem, void, 1)
