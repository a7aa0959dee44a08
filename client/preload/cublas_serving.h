// Runs a program's matmuls with the daemon's algorithms. The first call of each kind asks `run`,
// and what that call gets holds for the life of the process. Thread-safe, and only for a
// process that is part of a run.
#ifndef AUTOTUNE_CLIENT_PRELOAD_CUBLAS_SERVING_H_
#define AUTOTUNE_CLIENT_PRELOAD_CUBLAS_SERVING_H_

#include <optional>

#include "client/preload/cublas_calls.h"

namespace autotune::preload {

// Both return the status of the launch, or nothing if the program's own call is still to be
// made. They count the call either way.
std::optional<cublasStatus_t> ServeMatmul(const Lt& lt, const LtCall& call,
                                          const cublasLtMatmulAlgo_t* own) noexcept;
std::optional<cublasStatus_t> ServeGemm(const Blas& blas, GemmCall call) noexcept;

// Counts a batch that is given by arrays of pointers. Such a call is never served.
void CountPointerBatch(const Blas& blas) noexcept;

// Records the preference under which cuBLASLt suggested `results`, since a later matmul does not
// carry it. `most` is how many suggestions the program asked for.
void NoteSuggestions(const Lt& lt, cublasLtMatrixLayout_t a, cublasLtMatrixLayout_t d,
                     cublasLtMatmulPreference_t preference, int most,
                     const cublasLtMatmulHeuristicResult_t* results, int count) noexcept;

// Call these whenever a handle is given a workspace, or loses it.
void NoteWorkspace(const Blas& blas, cublasHandle_t handle, void* data, size_t bytes) noexcept;
void ForgetHandle(cublasHandle_t handle) noexcept;

}  // namespace autotune::preload

#endif  // AUTOTUNE_CLIENT_PRELOAD_CUBLAS_SERVING_H_
