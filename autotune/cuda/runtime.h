// Owning wrappers of the CUDA runtime's handles, and the conversion of its errors.
#ifndef AUTOTUNE_CUDA_RUNTIME_H_
#define AUTOTUNE_CUDA_RUNTIME_H_

#include <cuda_runtime_api.h>

#include <memory>
#include <type_traits>

#include "absl/status/status.h"

namespace autotune::cuda {

// RESOURCE_EXHAUSTED means out of memory. DATA_LOSS is a sticky error, which needs a new process.
absl::Status Check(cudaError_t error, const char* call);

template <auto Destroy>
struct Destroyer {
  template <typename T>
  void operator()(T* raw) const {
    Destroy(raw);
  }
};
using Stream = std::unique_ptr<std::remove_pointer_t<cudaStream_t>, Destroyer<cudaStreamDestroy>>;
using Event = std::unique_ptr<std::remove_pointer_t<cudaEvent_t>, Destroyer<cudaEventDestroy>>;
using Graph = std::unique_ptr<std::remove_pointer_t<cudaGraph_t>, Destroyer<cudaGraphDestroy>>;
using GraphExec =
    std::unique_ptr<std::remove_pointer_t<cudaGraphExec_t>, Destroyer<cudaGraphExecDestroy>>;
template <typename T>
using Pinned = std::unique_ptr<T, Destroyer<cudaFreeHost>>;

}  // namespace autotune::cuda

#endif  // AUTOTUNE_CUDA_RUNTIME_H_
