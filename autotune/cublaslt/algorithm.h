// Converts between cublasLtMatmulAlgo_t and AlgorithmProto. A knob is one config attribute of an
// algorithm. cuBLASLt's errors are converted by Check, in descriptors.h.
#ifndef AUTOTUNE_CUBLASLT_ALGORITHM_H_
#define AUTOTUNE_CUBLASLT_ALGORITHM_H_

#include <cstdint>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "autotune/cublaslt/descriptors.h"
#include "autotune/problem/algorithm.h"

namespace autotune::cublaslt {

// SetKnob and SetKnobs write each knob at its attribute's width.
absl::Status SetKnob(int64_t knob, int64_t value, cublasLtMatmulAlgo_t& algo);
absl::Status SetKnobs(const Knobs& knobs, cublasLtMatmulAlgo_t& algo);

absl::StatusOr<int64_t> IdOf(const cublasLtMatmulAlgo_t& algo);
absl::StatusOr<int64_t> KnobOf(const cublasLtMatmulAlgo_t& algo, LtKnob knob);

// Returns the id and the knobs that turn `initial`, which is what InitAlgo gives for that id, into
// exactly the bytes of `algo`. The eight documented knobs are always among them. The workspace size
// is not set.
absl::StatusOr<v1::AlgorithmProto> AlgorithmOf(const cublasLtMatmulAlgo_t& algo,
                                               const cublasLtMatmulAlgo_t& initial);

absl::StatusOr<cublasLtMatmulAlgo_t> InitAlgo(cublasLtHandle_t handle, const Types& types,
                                              int64_t id);

struct Needs {
  uint64_t workspace_bytes;
  // The kernel's blocks fill the GPU this many times.
  double waves;
};
// Returns AlgoCheck's verdict, and sets `needs` if it passes. A sweep makes millions of these
// calls, and most fail, so no message is made.
cublasStatus_t CheckAlgo(cublasLtHandle_t handle, const Descriptors& descriptors,
                         const cublasLtMatmulAlgo_t& algo, Needs& needs);

struct ReadyAlgo {
  cublasLtMatmulAlgo_t algo;
  uint64_t workspace_bytes;
};
// Rebuilds the algorithm that an answer stands for, and checks it against the descriptors.
absl::StatusOr<ReadyAlgo> MakeAlgo(cublasLtHandle_t handle, const Descriptors& descriptors,
                                   const v1::AlgorithmProto& algorithm);

// Returns text like "algo 66 tile=128x256 stages=64xAUTO cluster=2x1x1". Defaults are left out.
std::string Describe(const v1::AlgorithmProto& algorithm);

struct TileSize {
  int64_t rows;
  int64_t columns;
};
// Returns nothing for the undefined tile, and for one that is newer than the header.
std::optional<TileSize> SizeOfTile(int64_t tile);

// Returns the name and version of the cuBLASLt that this process has loaded.
v1::Library LoadedLibrary();

}  // namespace autotune::cublaslt

#endif  // AUTOTUNE_CUBLASLT_ALGORITHM_H_
