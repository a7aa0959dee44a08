// Reads the enums of CUDA and cuBLAS as logs and error messages print them: by name, with or
// without the prefix, or by number.
#ifndef CLIENT_FORMATS_CUDA_ENUMS_H_
#define CLIENT_FORMATS_CUDA_ENUMS_H_

#include <array>
#include <optional>

#include "absl/strings/string_view.h"
#include "absl/strings/strip.h"
#include "autotune/v1/problem.pb.h"

namespace autotune {

template <typename Value>
struct CudaEnumerator {
  absl::string_view name;
  absl::string_view number;
  Value value;
};

template <typename Value, size_t kCount>
std::optional<Value> CudaEnumValue(const std::array<CudaEnumerator<Value>, kCount>& all,
                                   absl::string_view text) {
  for (const char* prefix : {"CUDA_", "CUBLASLT_", "CUBLAS_"})
    text = absl::StripPrefix(text, prefix);
  for (const CudaEnumerator<Value>& each : all) {
    if (text == each.name || text == each.number) return each.value;
  }
  return std::nullopt;
}

// The names and numbers come from library_types.h.
inline constexpr auto kCudaTypes =
    std::to_array<CudaEnumerator<v1::DataType>>({{"R_16F", "2", v1::F16},
                                                 {"R_16BF", "14", v1::BF16},
                                                 {"R_32F", "0", v1::F32},
                                                 {"R_64F", "1", v1::F64},
                                                 {"R_8I", "3", v1::S8},
                                                 {"R_32I", "10", v1::S32},
                                                 {"R_8F_E4M3", "28", v1::F8E4M3},
                                                 {"R_8F_E5M2", "29", v1::F8E5M2},
                                                 {"C_32F", "4", v1::C64},
                                                 {"C_64F", "5", v1::C128}});

struct ComputeType {
  v1::DataType type;
  bool tf32;
};
// The names and numbers come from cublas_api.h.
inline constexpr auto kCublasComputeTypes =
    std::to_array<CudaEnumerator<ComputeType>>({{"COMPUTE_16F", "64", {v1::F16, false}},
                                                {"COMPUTE_32F", "68", {v1::F32, false}},
                                                {"COMPUTE_32F_FAST_TF32", "77", {v1::F32, true}},
                                                {"COMPUTE_64F", "70", {v1::F64, false}},
                                                {"COMPUTE_32I", "72", {v1::S32, false}}});

}  // namespace autotune

#endif  // CLIENT_FORMATS_CUDA_ENUMS_H_
