// Asks cuBLASLt which algorithm ids it has for a set of types, and what each of them offers.
#ifndef AUTOTUNE_CUBLASLT_CAPABILITIES_H_
#define AUTOTUNE_CUBLASLT_CAPABILITIES_H_

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "autotune/cublaslt/descriptors.h"

namespace autotune::cublaslt {

struct Capabilities {
  int64_t id;
  // The algorithm has its default knobs.
  cublasLtMatmulAlgo_t algo;
  std::vector<int64_t> tiles;
  std::vector<int64_t> stages;
  // The custom options run from 0 to this count minus 1.
  int64_t custom_options;
  bool splits_k;
  bool swizzles;
  uint32_t reduction_mask;
  // This is the strictest alignment that any operand needs.
  uint32_t alignment_bytes;
  uint64_t numerical_flags;
};

absl::StatusOr<std::vector<int>> AlgorithmIds(cublasLtHandle_t handle, const Types& types);
absl::StatusOr<Capabilities> CapabilitiesOf(cublasLtHandle_t handle, const Types& types, int id);

// Returns a JSON list with one object for each id.
absl::StatusOr<std::string> CapabilitiesJson(cublasLtHandle_t handle, const Types& types);

}  // namespace autotune::cublaslt

#endif  // AUTOTUNE_CUBLASLT_CAPABILITIES_H_
