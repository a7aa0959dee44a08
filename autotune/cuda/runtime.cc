#include "autotune/cuda/runtime.h"

#include <algorithm>
#include <array>

#include "absl/strings/str_cat.h"

namespace autotune::cuda {

absl::Status Check(cudaError_t error, const char* call) {
  if (error == cudaSuccess) return absl::OkStatus();
  constexpr std::array kSticky = {cudaErrorIllegalAddress,
                                  cudaErrorLaunchTimeout,
                                  cudaErrorAssert,
                                  cudaErrorHardwareStackError,
                                  cudaErrorIllegalInstruction,
                                  cudaErrorMisalignedAddress,
                                  cudaErrorInvalidAddressSpace,
                                  cudaErrorInvalidPc,
                                  cudaErrorLaunchFailure,
                                  cudaErrorECCUncorrectable,
                                  cudaErrorUnknown};
  const std::string message =
      absl::StrCat(call, ": ", cudaGetErrorString(error), " (CUDA error ", error, ")");
  if (error == cudaErrorMemoryAllocation) return absl::ResourceExhaustedError(message);
  return std::ranges::count(kSticky, error) > 0 ? absl::DataLossError(message)
                                                : absl::InternalError(message);
}

}  // namespace autotune::cuda
