// Atomics, intrinsics and the 16-bit floating-point types.
#include <hip/hip_bf16.h>
#include <hip/hip_bfloat16.h>
#include <hip/hip_fp16.h>

#include "harness.hpp"

namespace {

struct Totals {
  unsigned long long sum, exchanged, slot;
  double halves;
  int down, least, most, by_cas;
  unsigned cleared, set, flipped, up_to_6, down_from_6;
};

__global__ void use_atomics(Totals *totals) {
  const int id = blockIdx.x * blockDim.x + threadIdx.x;
  atomicAdd(&totals->sum, id);
  __hip_atomic_fetch_add(&totals->exchanged, atomicExch(&totals->slot, id), __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT);
  atomicAdd_system(&totals->halves, 0.5);
  atomicSub(&totals->down, 2);
  atomicMin(&totals->least, -id);
  atomicMax_system(&totals->most, id);
  for (int old = 0, seen; (seen = atomicCAS(&totals->by_cas, old, old + 1)) != old;) old = seen;
  atomicAnd(&totals->cleared, ~(1u << id % 8));
  atomicOr(&totals->set, 1u << id % 8);
  atomicXor(&totals->flipped, id + 1);
  atomicInc(&totals->up_to_6, 6);
  atomicDec(&totals->down_from_6, 6);
  __threadfence_block();
  __threadfence();
  __threadfence_system();
}

CASE(atomics) {
  Pinned<Totals> memory;
  Totals &totals = *memory.data;
  const int count = 64 * 256;
  totals.cleared = 0xfff;
  use_atomics<<<64, 256>>>(&totals);
  OK(hipDeviceSynchronize());
  CHECK(totals.sum == count * (count - 1) / 2 && totals.exchanged + totals.slot == totals.sum);
  CHECK(totals.halves == count / 2 && totals.down == -2 * count && totals.by_cas == count);
  CHECK(totals.least == 1 - count && totals.most == count - 1);
  CHECK(totals.cleared == 0xf00 && totals.set == 0xff && totals.flipped == count);
  CHECK(totals.up_to_6 == count % 7 && totals.down_from_6 == 7 - count % 7);
}

CASE(numbers) {
  CHECK(__popc(0xf0) == 4 && __popcll(~0ull) == 64 && __ffs(0) == 0 && __ffs(8) == 4 && __ffsll(1ull << 63) == 64);
  CHECK(__clz(0) == 32 && __clz(1) == 31 && __clzll(0) == 64 && __clzll(-1) == 0);
  CHECK(min(1, 2L) == 1 && max(1u, 2.5) == 2.5 && max(NAN, 1.0f) == 1);
  CHECK(make_int4(1, 2, 3, 4).w == 4 && alignof(float4) == 16 && sizeof(double2) == 16);

  // Every finite value survives a round trip, and a value halfway to the next goes to the even one.
  for (unsigned short bits = 0; bits < 0x7bff; bits++) {
    const float value = __ushort_as_half(bits), next = __ushort_as_half(bits + 1);
    CHECK(__half_as_ushort(value) == bits && __half_as_ushort(-value) == (bits | 0x8000));
    CHECK(__half_as_ushort((value + next) / 2) == bits + bits % 2);
  }
  for (unsigned bits = 0; bits < 0x7f80; bits++) {
    CHECK(__float_as_uint(__ushort_as_bfloat16(bits)) == bits << 16);
    CHECK(hip_bfloat16(__uint_as_float(bits << 16 | 0x8000)).data == bits + bits % 2);
    CHECK(__bfloat16_as_ushort(__uint_as_float(bits << 16 | 0x8001)) == bits + 1);
  }
  CHECK(__half_as_ushort(1) == 0x3c00 && __half2float(__ushort_as_half(1)) == 0x1p-24f);
  CHECK(__half_as_ushort(65520.0f) == 0x7c00 && __half_as_ushort(-INFINITY) == 0xfc00 && __hisnan(half(NAN)));
  half h = 3;
  h *= half(0.5f);
  CHECK(sizeof h == 2 && __hadd(h, h) == half(3) && -h < h && half(2048) + half(1) == half(2048));
  CHECK(float(hip_bfloat16(256.0f) + hip_bfloat16(3.0f)) == 260 && __bfloat162float(__float2bfloat16(1.5f)) == 1.5f);
}

}  // namespace
