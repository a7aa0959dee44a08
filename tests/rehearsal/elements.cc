#include "tests/rehearsal/elements.h"

#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_fp8.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <type_traits>

namespace rehearsal {
namespace {

// Calls `body` with a null pointer to one real element.
template <typename Body>
auto WithType(cudaDataType_t type, const Body& body) {
  switch (type) {
    case CUDA_R_16F:
      return body(static_cast<__half*>(nullptr));
    case CUDA_R_16BF:
      return body(static_cast<__nv_bfloat16*>(nullptr));
    case CUDA_R_8F_E4M3:
      return body(static_cast<__nv_fp8_e4m3*>(nullptr));
    case CUDA_R_8F_E5M2:
      return body(static_cast<__nv_fp8_e5m2*>(nullptr));
    case CUDA_R_32F:
    case CUDA_C_32F:
      return body(static_cast<float*>(nullptr));
    case CUDA_R_64F:
    case CUDA_C_64F:
      return body(static_cast<double*>(nullptr));
    case CUDA_R_8I:
      return body(static_cast<int8_t*>(nullptr));
    case CUDA_R_32I:
      return body(static_cast<int32_t*>(nullptr));
    default:
      return decltype(body(static_cast<float*>(nullptr)))();
  }
}

}  // namespace

bool IsComplex(cudaDataType_t type) { return type == CUDA_C_32F || type == CUDA_C_64F; }

bool IsFp8(cudaDataType_t type) { return type == CUDA_R_8F_E4M3 || type == CUDA_R_8F_E5M2; }

int64_t BytesOf(cudaDataType_t type) {
  return (IsComplex(type) ? 2 : 1) *
         WithType(type, []<typename T>(T*) -> int64_t { return sizeof(T); });
}

double Load(const void* data, int64_t index, cudaDataType_t type) {
  return WithType(type, [&]<typename T>(T*) {
    using Wide = std::conditional_t<std::is_class_v<T>, float, double>;
    return double{static_cast<Wide>(static_cast<const T*>(data)[index])};
  });
}

void Store(void* data, int64_t index, cudaDataType_t type, double value) {
  WithType(type, [&]<typename T>(T*) {
    T& element = static_cast<T*>(data)[index];
    if constexpr (std::is_integral_v<T>) {
      element = static_cast<T>(std::clamp<double>(std::rint(value), std::numeric_limits<T>::min(),
                                                  std::numeric_limits<T>::max()));
    } else if constexpr (std::is_class_v<T>) {
      element = T(static_cast<float>(value));
    } else {
      element = static_cast<T>(value);
    }
  });
}

double RoundTo(cudaDataType_t type, double value) {
  alignas(double) uint8_t element[sizeof(double)] = {};
  Store(element, 0, type, value);
  return Load(element, 0, type);
}

double RoundToTf32(double value) {
  return std::bit_cast<float>((std::bit_cast<uint32_t>(static_cast<float>(value)) + 0x1000) &
                              ~0x1fffU);
}

double Dot(const double* a, const double* b, int64_t count) {
  double sum = 0;
#pragma omp simd reduction(+ : sum) simdlen(8)
  for (int64_t i = 0; i < count; ++i) sum += a[i] * b[i];
  return sum;
}

}  // namespace rehearsal
