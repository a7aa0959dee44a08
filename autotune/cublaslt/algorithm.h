// Between cublasLtMatmulAlgo_t and AlgorithmProto.
#ifndef AUTOTUNE_CUBLASLT_ALGORITHM_H_
#define AUTOTUNE_CUBLASLT_ALGORITHM_H_

#include <cstdint>
#include <string>

#include "absl/status/statusor.h"
#include "autotune/cublaslt/descriptors.h"
#include "autotune/problem/algorithm.h"

namespace autotune::cublaslt {

// Writes each knob at its attribute's width.
absl::Status SetKnobs(const Knobs& knobs, cublasLtMatmulAlgo_t& algo);
// The id and all eight knobs. The workspace size is not set.
absl::StatusOr<v1::AlgorithmProto> AlgorithmOf(const cublasLtMatmulAlgo_t& algo);

absl::StatusOr<cublasLtMatmulAlgo_t> InitAlgo(cublasLtHandle_t handle, const Types& types,
                                              int64_t id);
// The workspace that it needs, if AlgoCheck passes it.
absl::StatusOr<uint64_t> CheckAlgo(cublasLtHandle_t handle, const Descriptors& descriptors,
                                   const cublasLtMatmulAlgo_t& algo);

struct ReadyAlgo {
  cublasLtMatmulAlgo_t algo;
  uint64_t workspace_bytes;
};
// The algorithm that an answer stands for, checked against the descriptors.
absl::StatusOr<ReadyAlgo> MakeAlgo(cublasLtHandle_t handle, const Descriptors& descriptors,
                                   const v1::AlgorithmProto& algorithm);

// "algo 66 tile=128x256 stages=64xAUTO cluster=2x1x1". Defaults are left out.
std::string Describe(const v1::AlgorithmProto& algorithm);

// Of the library that is loaded.
v1::Library LoadedLibrary();

}  // namespace autotune::cublaslt

#endif  // AUTOTUNE_CUBLASLT_ALGORITHM_H_
