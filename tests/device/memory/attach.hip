// Each PE attaches each kind of memory, and its neighbour uses it from the host and from kernels.
#include <roc_shmem/roc_shmem.hpp>
#include <vector>

#include "support/check_hip.hpp"

using namespace rocshmem;
using Bytes = std::vector<unsigned char>;
using Handle = roc_shmem_attachment_t;

// The attached range starts at an odd address, and has a guard byte or more at each end.
constexpr size_t room = 20008, lead = 3, size = 20002, first_word = 5, last_word = size - 5;
enum Kind { stack, allocated, global, pinned, symmetric, coarse, fine, kinds };
enum Caller { host, thread, wave, workgroup, callers };
enum Action { put, get, scatter, gather, atomics };

struct Step {
  Action action;
  size_t offset, bytes;
  roc_shmem_layout_t layout;
};

struct Pinned {
  Handle handle;
  int status;
  long long olds[8];
  unsigned char data[room];
};

static Pinned *shared;
static Handle *inbox;
static int me, next, previous;
static bool is_hidden, is_next_near;

__host__ __device__ static int update(Pinned *p, size_t wide, size_t narrow) {
  const Handle *h = &p->handle;
  int64_t old[6] = {};
  uint32_t last = 0;
  const int status = roc_shmem_int64_attached_atomic_swap(h, wide, -10, nullptr);
  if (status) return status;
  roc_shmem_fence();
  roc_shmem_int64_attached_atomic_add(h, wide, 22, &old[0]);
  roc_shmem_int64_attached_atomic_compare_swap(h, wide, 11, 99, &old[1]);
  roc_shmem_int64_attached_atomic_compare_swap(h, wide, 12, 14, &old[2]);
  roc_shmem_int64_attached_atomic_and(h, wide, 7, &old[3]);
  roc_shmem_int64_attached_atomic_or(h, wide, 3, &old[4]);
  roc_shmem_int64_attached_atomic_xor(h, wide, 9, &old[5]);
  roc_shmem_uint32_attached_atomic_swap(h, narrow, 0x01020304, nullptr);
  roc_shmem_fence();
  roc_shmem_uint32_attached_atomic_fetch(h, narrow, &last);
  for (int i = 0; i < 6; i++) p->olds[i] = old[i];
  p->olds[6] = last;
  return 0;
}

#define TRANSFER(S)                                                                                               \
  (s.action == put       ? roc_shmem_attached_put##S(h, s.offset, p->data, s.bytes)                               \
   : s.action == get     ? roc_shmem_attached_get##S(p->data, h, s.offset, s.bytes)                               \
   : s.action == scatter ? roc_shmem_attached_put_layout_nbi##S(h, s.offset, 1, s.layout, p->data, s.bytes, byte) \
                         : roc_shmem_attached_get_layout_nbi##S(p->data, s.bytes, byte, h, s.offset, 1, s.layout))

__host__ __device__ static int alone(Pinned *p, Step s) {
  const Handle *h = &p->handle;
  const roc_shmem_layout_t byte = roc_shmem_layout_of<char>();
  const int status = s.action == atomics ? update(p, s.offset, last_word) : TRANSFER();
  roc_shmem_quiet();
  return status;
}

__global__ void step_kernel(Caller caller, Pinned *p, Step s) {
  const Handle *h = &p->handle;
  const roc_shmem_layout_t byte = roc_shmem_layout_of<char>();
  const int status = caller == thread ? alone(p, s) : caller == wave ? TRANSFER(_wave) : TRANSFER(_wg);
  if (threadIdx.x) return;
  roc_shmem_quiet();
  p->status = status;
}

static int run(Caller caller, Step step) {
  if (caller == host) return alone(shared, step);
  if (step.action == atomics) caller = thread;
  step_kernel<<<1, caller == thread ? 1 : caller == wave ? 32 : 80>>>(caller, shared, step);
  CHECK_HIP(hipDeviceSynchronize());
  return shared->status;
}

// Hands a handle to the previous PE, and takes the next one's.
static void pass(const Handle &own) {
  roc_shmem_putmem(inbox, &own, sizeof own, previous);
  roc_shmem_barrier_all();
  copy_now(&shared->handle, inbox, sizeof own);
  roc_shmem_barrier_all();
}

static void check_own(const unsigned char *memory, const Bytes &expected) {
  roc_shmem_barrier_all();
  Bytes actual(room);
  copy_now(actual.data(), memory, room);
  CHECK(actual == expected);
  roc_shmem_barrier_all();
}

// Every PE does the same to its neighbour, so `model` describes both its memory and ours.
static void use(unsigned char *memory, Bytes &model, Caller caller, bool takes_atomics) {
  static uint64_t seed;
  unsigned char *attached = &model[lead];
  for (const Step &step : {Step{put, 0, size, nullptr}, Step{put, 0, 1, nullptr}, Step{put, size - 1, 1, nullptr}}) {
    for (size_t i = 0; i < step.bytes; i++) attached[step.offset + i] = shared->data[i] = (uint8_t)next_random(&seed);
    CHECK_EQUAL(run(caller, step), 0);
    memset(shared->data, 0, room);
    CHECK_EQUAL(run(caller, {get, step.offset, step.bytes, nullptr}), 0);
    CHECK(memcmp(shared->data, attached + step.offset, step.bytes) == 0 && shared->data[step.bytes] == 0);
  }
  roc_shmem_layout_t ends;
  CHECK_EQUAL(roc_shmem_layout_vector(2, 1, 1 - (ptrdiff_t)size, roc_shmem_layout_of<char>(), &ends), 0);
  CHECK_EQUAL(run(caller, {gather, size - 1, 2, ends}), 0);
  CHECK(shared->data[0] == attached[size - 1] && shared->data[1] == attached[0]);
  attached[size - 1] = ++shared->data[0];
  attached[0] = ++shared->data[1];
  CHECK_EQUAL(run(caller, {scatter, size - 1, 2, ends}), 0);

  shared->data[0] ^= 0xff;
  for (const Step &step : {Step{put, size, 1, nullptr}, Step{put, 1, size, nullptr}, Step{get, SIZE_MAX, 2, nullptr},
                           Step{scatter, size - 2, 2, ends}, Step{atomics, size - 1, 0, nullptr}})
    CHECK_EQUAL(run(caller, step), ROC_SHMEM_ERROR_RANGE);
  roc_shmem_layout_destroy(ends);

  CHECK_EQUAL(run(caller, {atomics, first_word, 0, nullptr}), takes_atomics ? 0 : ROC_SHMEM_ERROR_MEMORY);
  if (takes_atomics) {
    CHECK_EQUAL(run(caller, {atomics, first_word + 4, 0, nullptr}), ROC_SHMEM_ERROR_ARGUMENT);
    const long long olds[] = {-10, 12, 12, 14, 6, 7, 0x01020304}, result = 14;
    for (int i = 0; i < 7; i++) CHECK_EQUAL(shared->olds[i], olds[i]);
    memcpy(attached + first_word, &result, 8);
    memcpy(attached + last_word, &olds[6], 4);
  }
  check_own(memory, model);
}

static void test_kind(Kind kind, unsigned char *memory) {
  const bool is_device = kind >= symmetric;
  Bytes model(room, 0x5a);
  copy_now(memory, model.data(), room);
  Handle own;
  CHECK_EQUAL(roc_shmem_attach(memory + lead, size, &own), 0);
  pass(own);
  const bool takes_atomics = kind != coarse && !(is_device && is_hidden);
  use(memory, model, host, takes_atomics);
  if (is_device && is_hidden)
    CHECK_EQUAL(run(thread, {put, 0, 1, nullptr}), ROC_SHMEM_ERROR_MEMORY);
  else
    use(memory, model, Caller(thread + kind % 3), takes_atomics);
  CHECK_EQUAL(roc_shmem_attachment_map(&shared->handle), 0);
  CHECK_EQUAL(shared->handle.mapped != nullptr, is_device && is_next_near);
  for (Caller caller : {thread, wave, workgroup}) use(memory, model, caller, takes_atomics);

  if (next != me) CHECK_EQUAL(roc_shmem_detach(&shared->handle), ROC_SHMEM_ERROR_ARGUMENT);
  roc_shmem_barrier_all();
  CHECK_EQUAL(roc_shmem_detach(&own), 0);
  CHECK_EQUAL(roc_shmem_detach(&own), ROC_SHMEM_ERROR_STALE);
  roc_shmem_barrier_all();
  shared->data[0] = (uint8_t)~model[lead];
  for (int caller = host; caller < callers && is_next_near; caller++)
    CHECK_EQUAL(run(Caller(caller), {put, 0, 1, nullptr}), ROC_SHMEM_ERROR_STALE);
  check_own(memory, model);
}

static void every_kind() {
  alignas(8) static unsigned char in_data[room];
  alignas(8) unsigned char on_stack[room];
  unsigned char *memory[kinds] = {on_stack, (unsigned char *)malloc(room), in_data};
  CHECK_HIP(hipHostMalloc((void **)&memory[pinned], room));
  memory[symmetric] = (unsigned char *)roc_shmem_malloc(room);
  CHECK_HIP(hipMalloc((void **)&memory[coarse], room));
  CHECK_HIP(hipExtMallocWithFlags((void **)&memory[fine], room, hipDeviceMallocFinegrained));
  const char *const names[] = {"stack", "malloc", "global", "pinned", "symmetric", "hipMalloc", "fine-grained"};
  for (int kind = 0; kind < kinds; kind++) {
    current_case = names[kind];
    test_kind(Kind(kind), memory[kind]);
  }
  free(memory[allocated]);
  CHECK_HIP(hipHostFree(memory[pinned]));
  roc_shmem_free(memory[symmetric]);
  CHECK_HIP(hipFree(memory[coarse]));
  CHECK_HIP(hipFree(memory[fine]));
}

__global__ void add_kernel(Handle counter) { roc_shmem_int32_attached_atomic_add(&counter, 0, 1, nullptr); }

// All PEs' hosts and kernels, the owner's included, add to one word on PE 0's stack.
static void contended_counter() {
  int32_t count = 0;
  Handle counter = {};
  CHECK_EQUAL(roc_shmem_int32_attached_atomic_add(&counter, 0, 1, nullptr), ROC_SHMEM_ERROR_ARGUMENT);
  if (me == 0) CHECK_EQUAL(roc_shmem_attach(&count, sizeof count, &counter), 0);
  roc_shmem_putmem(inbox, &counter, sizeof counter, me);
  roc_shmem_barrier_all();
  roc_shmem_getmem(&counter, inbox, sizeof counter, 0);
  add_kernel<<<2, 100>>>(counter);
  for (int i = 0; i < 300; i++) CHECK_EQUAL(roc_shmem_int32_attached_atomic_add(&counter, 0, 1, nullptr), 0);
  CHECK_HIP(hipDeviceSynchronize());
  roc_shmem_barrier_all();
  CHECK_EQUAL(count, me == 0 ? 500 * roc_shmem_n_pes() : 0);
  if (me == 0) CHECK_EQUAL(roc_shmem_detach(&counter), 0);
}

__global__ void add_both_ways(Handle counter, int *word, int rounds) {
  for (int i = 0; i < rounds; i++) {
    if (blockIdx.x % 2) roc_shmem_int32_attached_atomic_add(&counter, 0, 1, nullptr);
    for (int k = 0; k < 100 && blockIdx.x % 2 == 0; k++) roc_shmem_int_atomic_add(word, 1, 0);
  }
}

// Attached atomics and ordinary ones add to one word of PE 0's heap.
static void one_word_by_two_names() {
  if (is_hidden) return;
  const int rounds = 200;
  int *word = (int *)roc_shmem_calloc(1, sizeof *word);
  Handle counter = {};
  if (me == 0) CHECK_EQUAL(roc_shmem_attach(word, sizeof *word, &counter), 0);
  roc_shmem_broadcastmem(ROC_SHMEM_TEAM_WORLD, &counter, &counter, sizeof counter, 0);
  if (me % 2) CHECK_EQUAL(roc_shmem_attachment_map(&counter), 0);
  const int scale = roc_shmem_team_n_pes(ROC_SHMEM_TEAM_SHARED) == roc_shmem_n_pes() ? rounds : 2;
  add_both_ways<<<2, 1>>>(counter, word, scale);
  for (int i = 0; i < scale; i++) CHECK_EQUAL(roc_shmem_int32_attached_atomic_add(&counter, 0, 1, nullptr), 0);
  CHECK_HIP(hipDeviceSynchronize());
  roc_shmem_barrier_all();
  CHECK_EQUAL(roc_shmem_int_g(word, 0), 102 * scale * roc_shmem_n_pes());
  roc_shmem_barrier_all();
  if (me == 0) CHECK_EQUAL(roc_shmem_detach(&counter), 0);
  roc_shmem_free(word);
}

__global__ void stay(int *stop) { roc_shmem_int_wait_until(stop, ROC_SHMEM_CMP_EQ, 1); }

// Returns where the neighbour's buffer was mapped, after a put to it.
static const char *attach_for_one_put(void *buffer, unsigned char value) {
  Handle own;
  CHECK_EQUAL(roc_shmem_attach(buffer, room, &own), 0);
  std::vector<Handle> all(roc_shmem_n_pes());
  roc_shmem_fcollectmem(ROC_SHMEM_TEAM_WORLD, all.data(), &own, sizeof own);
  memset(shared->data, value, room);
  CHECK_EQUAL(roc_shmem_attached_put(&all[next], 0, shared->data, room), 0);
  CHECK_EQUAL(roc_shmem_attachment_map(&all[next]), 0);
  roc_shmem_barrier_all();
  unsigned char found = 0;
  CHECK_EQUAL(roc_shmem_attached_get(&found, &own, room - 1, 1), 0);
  CHECK_EQUAL(found, value);
  CHECK_EQUAL(roc_shmem_detach(&own), 0);
  roc_shmem_barrier_all();
  return all[next].mapped;
}

// HIP cannot close a mapping while a kernel runs. One buffer keeps its mapping, and many do not get one each.
static void beside_a_kernel() {
  const bool has_mappings = roc_shmem_n_pes() > 1 && roc_shmem_team_n_pes(ROC_SHMEM_TEAM_SHARED) == roc_shmem_n_pes();
  std::vector<void *> buffers(has_mappings && !is_hidden ? 300 : 3);
  for (void *&buffer : buffers) CHECK_HIP(hipMalloc(&buffer, room));
  int *stop = (int *)roc_shmem_calloc(1, sizeof *stop);
  hipStream_t stream;
  CHECK_HIP(hipStreamCreateWithFlags(&stream, hipStreamNonBlocking));
  stay<<<1, 1, 0, stream>>>(stop);
  const char *mapped = attach_for_one_put(buffers[0], 1);
  CHECK(attach_for_one_put(buffers[0], 2) == mapped);
  for (size_t i = 0; i < buffers.size(); i++) mapped = attach_for_one_put(buffers[i], (unsigned char)(i + 3));
  CHECK(buffers.size() == 3 || !mapped);
  roc_shmem_int_p(stop, 1, me);
  CHECK_HIP(hipStreamSynchronize(stream));
  // Once the kernel has ended, the old mappings make room.
  for (int is_waiting = has_mappings; is_waiting;) {
    is_waiting = !attach_for_one_put(buffers.back(), 1);
    roc_shmem_int_max_reduce(ROC_SHMEM_TEAM_WORLD, &is_waiting, &is_waiting, 1);
  }
  CHECK_HIP(hipStreamDestroy(stream));
  roc_shmem_free(stop);
  for (void *buffer : buffers) CHECK_HIP(hipFree(buffer));
}

// A new attachment may take an old one's place in the table, and must not revive its handle.
static void too_many() {
  std::vector<Handle> handles(1);
  char byte = 0;
  while (roc_shmem_attach(&byte, 1, &handles.back()) == 0) handles.emplace_back();
  handles.pop_back();
  CHECK(handles.size() > 4000);
  const Handle old = handles[0];
  CHECK_EQUAL(roc_shmem_detach(&old), 0);
  CHECK_EQUAL(roc_shmem_attach(&byte, 1, &handles[0]), 0);
  CHECK_EQUAL(roc_shmem_attached_put(&old, 0, "x", 1), ROC_SHMEM_ERROR_STALE);
  CHECK(byte == 0);
  for (const Handle &handle : handles) CHECK_EQUAL(roc_shmem_detach(&handle), 0);
}

// Only the owner can tell, so it ends the job.
static void stale_on_another_node() {
  char byte = 0;
  Handle own;
  CHECK_EQUAL(roc_shmem_attach(&byte, 1, &own), 0);
  CHECK_EQUAL(roc_shmem_detach(&own), 0);
  // The scratch of this team takes the region's number.
  roc_shmem_team_t team;
  CHECK_EQUAL(roc_shmem_team_split_strided(ROC_SHMEM_TEAM_WORLD, 0, 1, roc_shmem_n_pes(), nullptr, 0, &team), 0);
  pass(own);
  if (me == 0) run(host, {put, 0, 1, nullptr});
  roc_shmem_barrier_all();
}

int main(int argc, char **argv) {
  roc_shmem_init();
  me = roc_shmem_my_pe();
  next = (me + 1) % roc_shmem_n_pes();
  previous = (me + roc_shmem_n_pes() - 1) % roc_shmem_n_pes();
  inbox = (Handle *)roc_shmem_malloc(sizeof *inbox);
  is_next_near = roc_shmem_team_translate_pe(ROC_SHMEM_TEAM_WORLD, next, ROC_SHMEM_TEAM_SHARED) >= 0;
  int device, has_large_bar, is_integrated;
  CHECK_HIP(hipGetDevice(&device));
  CHECK_HIP(hipDeviceGetAttribute(&has_large_bar, hipDeviceAttributeIsLargeBar, device));
  CHECK_HIP(hipDeviceGetAttribute(&is_integrated, hipDeviceAttributeIntegrated, device));
  is_hidden = !has_large_bar && !is_integrated;
  CHECK_HIP(hipHostMalloc((void **)&shared, sizeof *shared));
  const test_case cases[] = {
      TEST_CASE(every_kind),      TEST_CASE(contended_counter), TEST_CASE(one_word_by_two_names),
      TEST_CASE(beside_a_kernel), TEST_CASE(too_many),          TEST_CASE(stale_on_another_node)};
  RUN_CASES(cases, argc, argv);
  CHECK_HIP(hipHostFree(shared));
  roc_shmem_finalize();
}
