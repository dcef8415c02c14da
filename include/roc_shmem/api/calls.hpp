// What the HIP API's functions call: each of these passes its call on to the device code or to the host library.
#ifndef ROC_SHMEM_API_CALLS_HPP
#define ROC_SHMEM_API_CALLS_HPP

#include <roc_shmem/types.h>

#include <roc_shmem/api/device.hpp>

// For a function that has one name and one list of arguments on both sides.
#define RS_ON_EITHER(name, ...) RS_EITHER(detail::device::name(__VA_ARGS__), roc_shmem_host_##name(__VA_ARGS__))

namespace rocshmem::detail {

struct Thread;
struct Grid;

namespace {

template <class Group>
RS_BOTH void put(const char *call, Context ctx, void *dest, const void *source, size_t count, size_t size, int pe,
                 rs_completion completion) {
  RS_EITHER(device::put<Group>(call, ctx, dest, source, count * size, pe, completion),
            roc_shmem_host_put(call, ctx.handle(), dest, source, count, size, pe, completion));
}

template <class Group>
RS_BOTH void get(const char *call, Context ctx, void *dest, const void *source, size_t count, size_t size, int pe,
                 rs_completion completion) {
  RS_EITHER(device::get<Group>(call, ctx, dest, source, count * size, pe, completion),
            roc_shmem_host_get(call, ctx.handle(), dest, source, count, size, pe, completion));
}

template <class Group>
RS_BOTH void put_signal(const char *call, Context ctx, void *dest, const void *source, size_t count, size_t size,
                        uint64_t *signal, uint64_t value, int op, int pe, rs_completion completion) {
  RS_EITHER(
      device::put_signal<Group>(call, ctx, dest, source, count * size, {signal, value, op}, pe, completion),
      roc_shmem_host_put_signal(call, ctx.handle(), dest, source, count, size, signal, value, op, pe, completion));
}

template <class Group>
RS_BOTH void put_strided(const char *call, Context ctx, void *dest, const void *source, const rs_strides &strides,
                         int pe) {
  RS_EITHER((device::strided<Group, device::outward>(call, ctx, dest, source, strides, pe)),
            roc_shmem_host_put_strided(call, ctx.handle(), dest, source, &strides, pe));
}

template <class Group>
RS_BOTH void get_strided(const char *call, Context ctx, void *dest, const void *source, const rs_strides &strides,
                         int pe) {
  RS_EITHER((device::strided<Group, device::inward>(call, ctx, dest, source, strides, pe)),
            roc_shmem_host_get_strided(call, ctx.handle(), dest, source, &strides, pe));
}

template <class T>
RS_BOTH void put_value(const char *call, Context ctx, T *dest, const T &value, int pe) {
  RS_EITHER(device::put_value(call, ctx, dest, value, pe),
            roc_shmem_host_put(call, ctx.handle(), dest, &value, 1, sizeof(T), pe, RS_BLOCKING));
}

template <class T>
RS_BOTH T get_value(const char *call, Context ctx, const T *source, int pe) {
  T value;
  RS_EITHER((void)(value = device::get_value(call, ctx, source, pe)),
            roc_shmem_host_get(call, ctx.handle(), &value, source, 1, sizeof(T), pe, RS_BLOCKING));
  return value;
}

template <rs_atomic_op op, class T>
constexpr rs_atomic_op op_for = op == RS_ATOMIC_ADD &&std::is_floating_point<T>::value ? RS_ATOMIC_ADD_REAL : op;

template <rs_atomic_op op, class T>
RS_BOTH void atomic(const char *call, Context ctx, T *dest, T value, int pe) {
  static_assert(sizeof(T) == 4 || sizeof(T) == 8, "atomics take 4 or 8 bytes");
  static_assert(op <= RS_ATOMIC_SWAP || op_for<op, T> != op || std::is_integral<T>::value,
                "this atomic takes an integer");
  constexpr rs_atomic_op code = op_for<op, T>;
  RS_EITHER(
      (void)device::atomic<false>(call, ctx, code, dest, bits_of(value), bits_of(value), pe),
      roc_shmem_host_atomic(call, ctx.handle(), code, dest, sizeof(T), bits_of(value), 0, nullptr, pe, RS_BLOCKING));
}

// A kernel has nowhere to leave a result for later, so there the call always completes.
template <rs_atomic_op op, class T>
RS_BOTH void fetching_atomic_nbi(const char *call, Context ctx, T *fetched, const T *dest, T value, T expected, int pe,
                                 rs_completion completion = RS_NONBLOCKING) {
  static_assert(sizeof(T) == 4 || sizeof(T) == 8, "atomics take 4 or 8 bytes");
  static_assert(op <= RS_ATOMIC_SWAP || op_for<op, T> != op || std::is_integral<T>::value,
                "this atomic takes an integer");
  constexpr rs_atomic_op code = op_for<op, T>;
  (void)completion;
  RS_EITHER((void)(*fetched =
                       bit_cast<T>(device::atomic<true>(call, ctx, code, dest, bits_of(value), bits_of(expected), pe))),
            roc_shmem_host_atomic(call, ctx.handle(), code, dest, sizeof(T), bits_of(value), bits_of(expected), fetched,
                                  pe, completion));
}

template <rs_atomic_op op, class T>
RS_BOTH T fetching_atomic(const char *call, Context ctx, const T *dest, T value, T expected, int pe) {
  T old;
  fetching_atomic_nbi<op>(call, ctx, &old, dest, value, expected, pe, RS_BLOCKING);
  return old;
}

template <class T>
RS_HOST size_t host_wait(const char *call, rs_wait_mode mode, bool blocks, const T *ivars, size_t count,
                         size_t *indices, const int *status, int cmp, const T *values, bool is_vector) {
  static_assert(type_of<T> <= RS_DOUBLE, "waits take integers, float and double");
  const rs_wait_set set = {ivars, count, indices, status, values, is_vector, blocks, cmp, type_of<T>, mode};
  return roc_shmem_host_wait(call, &set);
}

template <class Group, class T>
RS_BOTH void wait(const char *call, const T *ivar, int cmp, T value) {
  RS_EITHER((void)device::wait<Group>(call, ivar, cmp, value),
            (void)host_wait(call, RS_WAIT_ALL, true, ivar, 1, nullptr, nullptr, cmp, &value, false));
}

template <class Group, class T>
RS_BOTH int test(const char *call, const T *ivar, int cmp, T value) {
  return RS_EITHER(device::test<Group>(call, ivar, cmp, value),
                   (int)host_wait(call, RS_WAIT_ALL, false, ivar, 1, nullptr, nullptr, cmp, &value, false));
}

// `operand` is one value, or an array of them.
template <class Group, class Result, rs_wait_mode mode, bool blocks, class T, class Operand>
RS_BOTH Result wait_set(const char *call, const T *ivars, size_t count, size_t *indices, const int *status, int cmp,
                        Operand operand) {
  const T *values = nullptr;
  T value = 0;
  if constexpr (std::is_pointer<Operand>::value)
    values = operand;
  else
    value = operand;
  return (Result)RS_EITHER(
      (device::group_wait_set<Group, mode, blocks, T>(call, {ivars, count, indices, status, cmp, values, value})),
      host_wait(call, mode, blocks, ivars, count, indices, status, cmp,
                std::is_pointer<Operand>::value ? values : &value, std::is_pointer<Operand>::value));
}

template <class Group>
RS_BOTH uint64_t signal_fetch(const char *call, const uint64_t *signal) {
  return RS_EITHER(device::signal_fetch<Group>(call, signal), roc_shmem_host_signal_fetch(call, signal));
}

template <class Group>
RS_BOTH uint64_t signal_wait(const char *call, const uint64_t *signal, int cmp, uint64_t value) {
  return RS_EITHER(device::share_wide<Group>(device::wait<Group>(call, signal, cmp, value)),
                   roc_shmem_host_signal_wait(call, signal, cmp, value));
}

#define RS_GROUP_CALL(result, name, Argument, for_host)                                           \
  template <class Group>                                                                          \
  RS_BOTH result name(const char *call, Argument argument) {                                      \
    return RS_EITHER(device::name<Group>(call, argument), roc_shmem_host_##name(call, for_host)); \
  }
RS_GROUP_CALL(void, fence, Context, argument.handle())
RS_GROUP_CALL(void, quiet, Context, argument.handle())
RS_GROUP_CALL(void, set_lock, long *, argument)
RS_GROUP_CALL(int, test_lock, long *, argument)
RS_GROUP_CALL(void, clear_lock, long *, argument)

RS_BOTH void quiet_pes(const char *call, Context ctx, const int *pes, size_t count) {
  RS_EITHER(device::quiet_pes(call, ctx, pes, count), roc_shmem_host_quiet_pes(call, ctx.handle(), pes, count));
}

template <class T>
RS_BOTH rs_collective describe(rs_collective_kind kind, rs_team_handle team, void *dest = nullptr,
                               const void *source = nullptr, size_t count = 0, int detail = 0) {
  return {kind, type_of<T>, team, dest, source, count, size_of<T>, detail, 1, 1, {}};
}

template <class T, rs_operator op>
RS_BOTH rs_collective describe_reduction(rs_collective_kind kind, rs_team_handle team, void *dest, const void *source,
                                         size_t count) {
  static_assert(type_of<T> != RS_BYTES, "reductions take numbers");
  static_assert(op < RS_OP_AND || op == RS_OP_AVG || std::is_integral<T>::value, "this reduction takes integers");
  static_assert(
      op != RS_OP_AVG || (type_of<T> >= RS_FLOAT && type_of<T> != RS_COMPLEX_FLOAT && type_of<T> != RS_COMPLEX_DOUBLE),
      "an average takes real numbers");
  return describe<T>(kind, team, dest, source, count, op);
}

RS_HOST int host_collective(const char *call, const rs_collective &collective) {
  return roc_shmem_host_collective(call, &collective);
}

RS_HOST void host_barrier(const char *call, Context ctx, rs_team_handle team, rs_collective_kind kind) {
  const bool has_own_context = kind == RS_BARRIER && ctx.handle() != RS_CONTEXT_DEFAULT;
  if (has_own_context) roc_shmem_host_quiet(call, ctx.handle());
  host_collective(call, describe<void>(has_own_context ? RS_SYNC : kind, team));
}

template <class Group, rs_collective_kind kind>
RS_BOTH void synchronize(const char *call, Context ctx, rs_team_handle team) {
  RS_EITHER(device::barrier<Group>(call, ctx, team, kind), host_barrier(call, ctx, team, kind));
}

template <class Group, rs_collective_kind kind, class T>
RS_BOTH int move(const char *call, Context, rs_team_handle team, void *dest, const void *source, size_t count,
                 int root = 0, ptrdiff_t dest_stride = 1, ptrdiff_t source_stride = 1,
                 const rs_displacements &displacements = {}) {
  const rs_collective collective = {kind,       type_of<T>, team,        dest,          source,       count,
                                    size_of<T>, root,       dest_stride, source_stride, displacements};
  return RS_EITHER((device::collective<Group, kind>(call, collective)), host_collective(call, collective));
}

template <class Group, rs_collective_kind kind, rs_operator op, class T>
RS_BOTH int reduce(const char *call, Context, rs_team_handle team, T *dest, const T *source, size_t count) {
  const rs_collective collective = describe_reduction<T, op>(kind, team, dest, source, count);
  return RS_EITHER((device::collective<Group, kind, device::Arithmetic<op, T>>(call, collective)),
                   host_collective(call, collective));
}

RS_HOST void host_set_collective(const char *call, const ActiveSet &set, rs_collective collective) {
  collective.team = roc_shmem_host_active_set(call, set.start, set.log_stride, set.size, nullptr);
  host_collective(call, collective);
}

template <class Group, class T>
RS_BOTH void set_broadcast(const char *call, Context, const ActiveSet &set, T *dest, const T *source, int count,
                           int root) {
  RS_EITHER(
      device::set_broadcast<Group>(call, set, dest, source, (size_t)count * sizeof(T), root),
      host_set_collective(call, set, describe<T>(RS_BROADCAST_TO_OTHERS, nullptr, dest, source, (size_t)count, root)));
}

template <class Group, rs_operator op, class T>
RS_BOTH void set_reduce(const char *call, Context, const ActiveSet &set, T *dest, const T *source, int count, T *work) {
  (void)work;
  RS_EITHER((device::set_reduce<Group, op, T>(call, set, (char *)dest, (const char *)source, (size_t)count * sizeof(T),
                                              (char *)work)),
            host_set_collective(call, set, describe_reduction<T, op>(RS_REDUCE, nullptr, dest, source, (size_t)count)));
}

RS_HOST int enqueue(const char *call, const rs_collective &collective, hipStream_t stream) {
  return roc_shmem_host_stream_collective(call, &collective, stream);
}

template <rs_collective_kind kind, rs_operator op, class T>
RS_HOST int enqueue_reduction(const char *call, Context, rs_team_handle team, T *dest, const T *source, size_t count,
                              hipStream_t stream) {
  return enqueue(call, describe_reduction<T, op>(kind, team, dest, source, count), stream);
}

template <class T>
RS_HOST int enqueue_alltoallv(const char *call, rs_team_handle team, void *dest, const void *source,
                              const rs_displacements &tables, hipStream_t stream) {
  rs_collective collective = describe<T>(RS_ALLTOALLV, team, dest, source);
  collective.displacements = tables;
  return enqueue(call, collective, stream);
}

template <class T>
RS_HOST int enqueue_norm(const char *call, rs_team_handle team, T *dest, T *residual_dest, const T *source,
                         const T *residual, const T *weight, size_t rows, size_t row_length, float epsilon,
                         hipStream_t stream) {
  static_assert(type_of<T> == RS_FLOAT || type_of<T> == RS_HALF || type_of<T> == RS_BFLOAT16,
                "a norm takes float, half or bfloat16");
  const rs_norm norm = {type_of<T>, team, dest, residual_dest, source, residual, weight, rows, row_length, epsilon};
  return roc_shmem_host_stream_norm(call, &norm, stream);
}

template <class T>
RS_HOST void enqueue_wait(const char *call, const T *ivar, int cmp, T value, hipStream_t stream) {
  static_assert(type_of<T> <= RS_DOUBLE, "waits take integers, float and double");
  roc_shmem_host_stream_wait(call, nullptr, ivar, type_of<T>, sizeof value, cmp, &value, stream);
}

template <class T>
RS_HOST void enqueue_wait_all(const char *call, const T *ivars, size_t count, const int *status, int cmp,
                              const T *values, bool is_vector, hipStream_t stream) {
  static_assert(type_of<T> <= RS_DOUBLE, "waits take integers, float and double");
  const rs_wait_set set = {ivars, count, nullptr, status, values, is_vector, true, cmp, type_of<T>, RS_WAIT_ALL};
  roc_shmem_host_stream_wait_all(call, &set, sizeof(T), stream);
}

RS_HOST void enqueue_strided(const char *call, bool is_put, void *dest, const void *source, const rs_strides &strides,
                             int pe, hipStream_t stream) {
  roc_shmem_host_stream_strided(call, is_put, dest, source, &strides, pe, stream);
}

template <class T>
RS_HOST void enqueue_value(const char *call, T *dest, const T &value, int pe, hipStream_t stream) {
  static_assert(sizeof(T) <= 8 && sizeof(T) == alignof(T), "p_on_stream takes a word of up to 8 bytes");
  roc_shmem_host_stream_put_value(call, dest, &value, sizeof value, pe, stream);
}

template <class T>
RS_HOST T value_after(const char *call, const T *source, int pe, hipStream_t stream) {
  T value{};
  roc_shmem_host_stream_get_value(call, &value, source, sizeof value, pe, stream);
  return value;
}

RS_HOST void init(const char *call, const void *mpi_comm) {
  const rs_init_options options = {RS_INIT_USES_HIP, mpi_comm, nullptr, 0, 0, nullptr};
  roc_shmem_host_init(call, &options);
}

RS_HOST int init_thread(const char *call, const void *mpi_comm, bool is_multiple) {
  const unsigned flags = RS_INIT_USES_HIP | RS_INIT_HAS_STATUS | (is_multiple ? RS_INIT_THREAD_MULTIPLE : 0);
  const rs_init_options options = {flags, mpi_comm, nullptr, 0, 0, nullptr};
  return roc_shmem_host_init(call, &options);
}

RS_HOST int create_host_context(const char *call, rs_team_handle team, Context *ctx) {
  rs_context_handle handle;
  const int status = roc_shmem_host_context_create(call, team, &handle);
  *ctx = {handle, handle ? team : nullptr};
  return status;
}

RS_HOST size_t volume(dim3 shape) { return (size_t)shape.x * shape.y * shape.z; }

}  // namespace
}  // namespace rocshmem::detail

#endif
