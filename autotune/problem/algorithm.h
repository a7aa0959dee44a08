// Identifies algorithms, and says which candidates a caller's constraints admit.
#ifndef AUTOTUNE_PROBLEM_ALGORITHM_H_
#define AUTOTUNE_PROBLEM_ALGORITHM_H_

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "autotune/v1/result.pb.h"
#include "autotune/v1/service.pb.h"

namespace autotune {

// Holds an AlgorithmProto's knobs, sorted by key.
using Knobs = std::map<int64_t, int64_t>;

// Names the knobs of a cuBLASLt algorithm. The values mirror cublasLtMatmulAlgoConfigAttributes_t,
// for code that does not see NVIDIA's headers.
enum LtKnob : uint8_t {
  kLtTile = 1,
  kLtSplitK = 2,
  kLtReduction = 3,
  kLtSwizzle = 4,
  kLtCustomOption = 5,
  kLtStages = 6,
  kLtInnerShape = 7,
  kLtClusterShape = 8,
  // The library takes this attribute, and its logs name it, but its header does not. An algorithm
  // has the knob only if it differs from what cublasLtMatmulAlgoInit sets.
  kLtScheduling = 10,
  // This knob and the next 15 each replace 32 bits of the cublasLtMatmulAlgo_t. Only a suggestion
  // that no attribute can rebuild has any.
  kLtFirstWord = 100,
};

// cuBLASLt's heuristic is asked for this many suggestions. Some compilers can name an algorithm
// only by its position in that list.
inline constexpr int kHeuristicListLength = 128;

// The API names these fields for XLA, the first such compiler. Other code goes through here.
inline std::optional<int> ListPositionOf(const v1::Candidate& candidate) {
  if (!candidate.has_xla_position()) return std::nullopt;
  return candidate.xla_position().index();
}
inline void ClearListPosition(v1::Candidate& candidate) { candidate.clear_xla_position(); }
inline void CopyListPosition(const v1::Candidate& candidate, v1::Answer& answer) {
  if (candidate.has_xla_position()) *answer.mutable_xla_position() = candidate.xla_position();
}
inline bool NeedsListPosition(const v1::Constraints& constraints) {
  return constraints.within_xla_list();
}
inline void AdmitAnyPosition(v1::Constraints& constraints) { constraints.clear_within_xla_list(); }

// Returns the size of the attribute behind a knob that comes before kLtFirstWord.
constexpr size_t LtKnobBytes(int64_t knob) {
  return knob == kLtInnerShape || knob == kLtClusterShape || knob == kLtScheduling ? 2 : 4;
}

// Returns whether a cuBLASLt algorithm needs more than the attributes that cublasLt.h names. The
// file formats of other programs have room only for those.
bool HasUndocumentedLtKnob(const v1::AlgorithmProto& algorithm);

Knobs KnobsOf(const v1::AlgorithmProto& algorithm);
int64_t KnobOr(const v1::AlgorithmProto& algorithm, int64_t knob, int64_t fallback);
v1::AlgorithmProto MakeAlgorithm(int64_t id, const Knobs& knobs, uint64_t workspace_bytes);

// These ids make a cuBLASLt worker run the call as a program would by itself. No library uses them.
inline constexpr int64_t kPlainCublasId = -1;
inline constexpr int64_t kPlainCublasLtId = -2;
// Most programs give cuBLASLt this workspace, since it is PyTorch's default.
inline constexpr uint64_t kUsualLtWorkspaceBytes = 1 << 20;
v1::AlgorithmProto PlainAlgorithm(v1::PlainCall::Route route);

// Returns text such as "23:2=1,14=3". The workspace is left out, since it follows from the rest.
std::string AlgorithmKey(const v1::AlgorithmProto& algorithm);

// Returns a hash that is equal for equal keys, and far quicker to make. It holds in one process.
size_t AlgorithmHash(const v1::AlgorithmProto& algorithm);

inline uint64_t WorkspaceBytes(const v1::Candidate& candidate) {
  return candidate.algorithm().workspace_size().value();
}

// Returns whether the candidate's result is less precise than a direct sum in the compute type.
inline bool IsLessPrecise(const v1::Candidate& candidate) {
  return candidate.reduced_precision() || candidate.transform();
}

bool Admits(const v1::Constraints& constraints, const v1::Candidate& candidate);

// Returns text that is equal exactly for equal constraints, and stable across releases.
std::string ConstraintsKey(const v1::Constraints& constraints);

}  // namespace autotune

#endif  // AUTOTUNE_PROBLEM_ALGORITHM_H_
