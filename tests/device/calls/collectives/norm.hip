// A sum with a residual add and an RMSNorm, against a serial model.
#include <shmemx.h>

#include <cfloat>
#include <cmath>

#include "device/calls/harness/script.hpp"

namespace {

constexpr float epsilon = 1e-2f;

template <class T>
constexpr int precision = std::is_same_v<T, float>    ? 24
                          : std::is_same_v<T, __half> ? 11
                                                      : 8;

template <class T>
float rounded(double value) {
  int exponent;
  const double fraction = std::frexp(value, &exponent);
  return float(std::ldexp(std::nearbyint(std::ldexp(fraction, precision<T>)), exponent - precision<T>));
}

// The sums of these need more bits than a narrow type has, and no more than a float.
float operand(uint64_t array, size_t index) {
  uint64_t state = array << 32 | index;
  return std::ldexp(float(int(next_random(&state) % 255) - 127), int(next_random(&state) % 7) - 9);
}
enum { residual_array = 1000, weight_array };

template <class T>
Bytes bytes_of(uint64_t array, size_t count) {
  Bytes bytes(count * sizeof(T));
  for (size_t i = 0; i < count; i++) write_exact<T>(&bytes[i * sizeof(T)], operand(array, i));
  return bytes;
}

// Returns dest.
template <class T>
Bytes check_norm(roc_shmem_team_t team, size_t rows, size_t length, Memory memory, bool in_place) {
  note("%zu rows of %zu elements of %zu bytes, memory %d, in place %d", rows, length, sizeof(T), int(memory), in_place);
  const int rank = roc_shmem_team_my_pe(team), size = roc_shmem_team_n_pes(team);
  const size_t count = rows * length;
  Region source(count * sizeof(T), memory), residual(count * sizeof(T), Memory::device),
      weight(length * sizeof(T), Memory::device), other_dest(count * sizeof(T), memory),
      other_residual(count * sizeof(T), Memory::device);
  const Region &dest = in_place ? source : other_dest, &residual_dest = in_place ? residual : other_residual;
  source.write(bytes_of<T>(rank, count).data());
  residual.write(bytes_of<T>(residual_array, count).data());
  weight.write(bytes_of<T>(weight_array, length).data());
  const auto typed = [](const Region &region) { return reinterpret_cast<T *>(region.bytes()); };
  CHECK_EQUAL(roc_shmem_sum_reduce_rmsnorm_on_stream(team, typed(dest), typed(residual_dest), typed(source),
                                                     typed(residual), typed(weight), rows, length, epsilon, nullptr),
              0);
  CHECK_HIP(hipDeviceSynchronize());

  Bytes normed = dest.read(), added = residual_dest.read();
  std::vector<float> row(length);
  for (size_t start = 0; start < count; start += length) {
    double squares = 0;
    for (size_t i = 0; i < length; i++) {
      float sum = 0;
      for (int member = 0; member < size; member++) sum += operand(member, start + i);
      row[i] = rounded<T>(sum) + operand(residual_array, start + i);
      squares += double(row[i]) * row[i];
    }
    for (size_t i = 0, at = start * sizeof(T); i < length; i++, at += sizeof(T)) {
      CHECK_THAT(read_exact<T>(&added[at]) == rounded<T>(row[i]), "residual %zu is %g, not %g", start + i,
                 read_exact<T>(&added[at]), rounded<T>(row[i]));
      const double exact = row[i] / std::sqrt(squares / double(length) + epsilon) * operand(weight_array, i);
      // One rounding, and the errors of single precision. The model cannot read a half that is subnormal.
      const double tolerance = std::fabs(exact) * (std::ldexp(1, -precision<T>) + 16 * FLT_EPSILON) +
                               (precision<T> == 11 && std::fabs(exact) < 0x1p-14 ? 0x1p-14 : 0);
      CHECK_THAT(std::fabs(read_exact<T>(&normed[at]) - exact) <= tolerance, "element %zu is %g, not %g", start + i,
                 read_exact<T>(&normed[at]), exact);
    }
  }
  return normed;
}

}  // namespace

// Between nodes a narrow sum may be rounded twice, which the model does not follow.
CASE(norms_match_the_model) {
  const roc_shmem_team_t world = ROC_SHMEM_TEAM_WORLD, node = ROC_SHMEM_TEAM_SHARED;
  check_norm<float>(world, 0, 4, Memory::device, false);
  check_norm<float>(world, 3, 4, Memory::device, true);
  check_norm<float>(world, job.small ? 2 : 9, 2052, Memory::heap, false);
  check_norm<__half>(node, 5, job.small ? 136 : 4104, Memory::device, true);
}

// The first row is the same in every call.
CASE(a_rows_bits_do_not_depend_on_the_batch) {
  const size_t length = job.small ? 264 : 7168;
  const Bytes alone = check_norm<hip_bfloat16>(ROC_SHMEM_TEAM_SHARED, 1, length, Memory::device, false);
  for (const size_t rows : {size_t{3}, size_t{job.small ? 6u : 29u}})
    for (const Memory memory : {Memory::device, Memory::heap})
      CHECK(!memcmp(check_norm<hip_bfloat16>(ROC_SHMEM_TEAM_SHARED, rows, length, memory, rows == 3).data(),
                    alone.data(), alone.size()));
}

CASE(bad_norms_are_refused) {
  const Array<float> values(64, Memory::device);
  struct Call {
    size_t residual_dest, rows, length;
    float epsilon;
    const char *message;
    float *values;
  };
  for (Call call :
       {Call{16, 1, 3, 0, "multiple of 16 bytes", values}, Call{16, 1, 4, -1, "epsilon is -1", values},
        Call{16, SIZE_MAX / 4, 4, 0, "overflows", values}, Call{4, 2, 4, 0, "dest and residual_dest overlap", values},
        Call{48, 1, 4, 0, "residual_dest and weight overlap", values}}) {
    shmemx_error_t error;
    const auto body = [](void *argument) {
      const Call &bad = *static_cast<Call *>(argument);
      shmemx_float_sum_reduce_rmsnorm_on_stream(SHMEM_TEAM_WORLD, bad.values, bad.values + bad.residual_dest,
                                                bad.values, bad.values + 32, bad.values + 48, bad.rows, bad.length,
                                                bad.epsilon, nullptr);
    };
    CHECK(shmemx_try(body, nullptr, &call, &error) != 0);
    CHECK_THAT(strstr(error.message, call.message), "the message is: %s", error.message);
  }
  check_norm<float>(ROC_SHMEM_TEAM_WORLD, 1, 4, Memory::device, false);
}
