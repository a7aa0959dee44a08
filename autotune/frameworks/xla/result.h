// Reads, checks and describes XLA's autotuning results, and writes the forms that XLA takes.
#ifndef AUTOTUNE_FRAMEWORKS_XLA_RESULT_H_
#define AUTOTUNE_FRAMEWORKS_XLA_RESULT_H_

#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "autotune/v1/service.pb.h"
#include "autotune/v1/xla.pb.h"

namespace autotune::xla {

// This is the top-level version of a results file.
inline constexpr int kResultsVersion = 3;
// The newer cache uses these values. Fission turns a fused matmul back into a library call.
inline constexpr const char* kEntryType = "xla.autotuner.AutotuneEntry";
inline constexpr int kCudnnBackend = 1;
inline constexpr int kCublasLtBackend = 4;
inline constexpr int kCublasLtFissionBackend = 13;

struct Decoded {
  v1::XlaResult result;
  // The config is taken from wherever the result holds it. It is unset for an unknown kind.
  v1::XlaBackendConfig config;
  // No field was unknown.
  bool complete = false;
  // The entry is set if the result came from the newer cache.
  std::optional<v1::XlaCacheEntry> entry;
};
absl::StatusOr<Decoded> Decode(const v1::EncodedXlaResult& encoded);

// Checks a result, since XLA checks nothing that it is given. A kind that is not known here passes.
absl::Status Validate(const Decoded& decoded);

// Returns text such as "Triton GEMM 64x32x32, 4 warps, 3 stages".
std::string Describe(const Decoded& decoded);

// Returns a result that names a convolution's algorithm, or a matmul's position in XLA's list.
absl::StatusOr<v1::XlaResult> ResultOf(const v1::Answer& answer);
// Returns a result for an XLA that takes any of cuBLASLt's algorithms. The algorithm must fit the
// workspace. The result also has a position in the list under that workspace.
absl::StatusOr<v1::XlaResult> ExactResultOf(const v1::Answer& matmul, uint64_t workspace_bytes);

// These return the result unchanged if it already has that encoding. One that must be converted and
// has unknown fields is FAILED_PRECONDITION.
absl::StatusOr<std::string> AsText(const v1::EncodedXlaResult& encoded);
absl::StatusOr<std::string> AsBinary(const v1::EncodedXlaResult& encoded);

// Returns the file's name in --xla_gpu_per_fusion_autotune_cache_dir. The key needs its version.
std::string CacheFileName(const v1::XlaKey& key);

}  // namespace autotune::xla

#endif  // AUTOTUNE_FRAMEWORKS_XLA_RESULT_H_
