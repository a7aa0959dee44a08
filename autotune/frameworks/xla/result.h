// XLA's results: reading, checking and describing them, and the forms in which XLA takes them.
#ifndef AUTOTUNE_FRAMEWORKS_XLA_RESULT_H_
#define AUTOTUNE_FRAMEWORKS_XLA_RESULT_H_

#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "autotune/v1/service.pb.h"
#include "autotune/v1/xla.pb.h"

namespace autotune::xla {

// The top-level version of a results file.
inline constexpr int kResultsVersion = 3;
// In the newer cache. Fission turns a fused matmul back into a library call.
inline constexpr const char* kEntryType = "xla.autotuner.AutotuneEntry";
inline constexpr int kCudnnBackend = 1;
inline constexpr int kCublasLtBackend = 4;
inline constexpr int kCublasLtFissionBackend = 13;

struct Decoded {
  v1::XlaResult result;
  // What the result holds, wherever it holds it. Unset for a kind that is not known here.
  v1::XlaBackendConfig config;
  // No field was unknown.
  bool complete = false;
  // If it came from the newer cache.
  std::optional<v1::XlaCacheEntry> entry;
};
absl::StatusOr<Decoded> Decode(const v1::EncodedXlaResult& encoded);

// XLA itself checks nothing that it is given. A kind that is not known here passes.
absl::Status Validate(const Decoded& decoded);

// "Triton GEMM 64x32x32, 4 warps, 3 stages"
std::string Describe(const Decoded& decoded);

// For a convolution's answer its algorithm, and for a matmul's its place in XLA's list.
absl::StatusOr<v1::XlaResult> ResultOf(const v1::Answer& answer);
// For an XLA that takes any of cuBLASLt's algorithms. It must fit the workspace, and a place in the
// list under that workspace stands beside it.
absl::StatusOr<v1::XlaResult> ExactResultOf(const v1::Answer& matmul, uint64_t workspace_bytes);

// Each is the result unchanged if that is its encoding. FAILED_PRECONDITION if it is not, and has
// unknown fields.
absl::StatusOr<std::string> AsText(const v1::EncodedXlaResult& encoded);
absl::StatusOr<std::string> AsBinary(const v1::EncodedXlaResult& encoded);

// In a folder for --xla_gpu_per_fusion_autotune_cache_dir. The key needs its version.
std::string CacheFileName(const v1::XlaKey& key);

}  // namespace autotune::xla

#endif  // AUTOTUNE_FRAMEWORKS_XLA_RESULT_H_
