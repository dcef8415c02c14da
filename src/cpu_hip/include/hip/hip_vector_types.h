/* int2, float4 and their kin, with the alignment that they have on a GPU. */
#ifndef HIP_CPU_VECTOR_TYPES_H
#define HIP_CPU_VECTOR_TYPES_H

// clang-format off
#define HIP_CPU_VECTORS(name, type)                                              \
  struct alignas(2 * sizeof(type)) name##2 { type x, y; };                       \
  struct name##3 { type x, y, z; };                                              \
  struct alignas(4 * sizeof(type)) name##4 { type x, y, z, w; };                 \
  constexpr name##2 make_##name##2(type x, type y) { return {x, y}; }            \
  constexpr name##3 make_##name##3(type x, type y, type z) { return {x, y, z}; } \
  constexpr name##4 make_##name##4(type x, type y, type z, type w) { return {x, y, z, w}; }
// clang-format on

HIP_CPU_VECTORS(char, signed char)
HIP_CPU_VECTORS(uchar, unsigned char)
HIP_CPU_VECTORS(short, short)
HIP_CPU_VECTORS(ushort, unsigned short)
HIP_CPU_VECTORS(int, int)
HIP_CPU_VECTORS(uint, unsigned)
HIP_CPU_VECTORS(long, long)
HIP_CPU_VECTORS(ulong, unsigned long)
HIP_CPU_VECTORS(longlong, long long)
HIP_CPU_VECTORS(ulonglong, unsigned long long)
HIP_CPU_VECTORS(float, float)
HIP_CPU_VECTORS(double, double)
#undef HIP_CPU_VECTORS

#endif
