// XLA's calls to cuDNN and cuBLAS, as problems and as keys.
#ifndef AUTOTUNE_FRAMEWORKS_XLA_CALL_H_
#define AUTOTUNE_FRAMEWORKS_XLA_CALL_H_

#include <functional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "autotune/frameworks/xla/instruction.h"
#include "autotune/problem/problem.h"

namespace autotune::xla {

// Whether `text` has a convolution's or matmul's custom_call_target in it.
bool MentionsLibraryCall(absl::string_view text);

// Whether a key's HLO is such a call, and no fusion.
bool IsLibraryKey(absl::string_view hlo);

struct Call {
  // Empty if the instruction has none.
  std::string name;
  // Without the quotes.
  std::string target;
  // With the scratch buffer, if there is one, last.
  std::vector<Shape> results;
  std::vector<Shape> operands;
  // Those that a key has, in order.
  std::vector<std::pair<std::string, std::string>> attributes;

  absl::string_view Attribute(absl::string_view key) const { return ValueOf(attributes, key); }
};

// The text of a named operand's shape; empty if it is unknown.
using ShapeLookup = std::function<absl::string_view(absl::string_view name)>;
absl::StatusOr<Call> CallOf(const Instruction& instruction, const ShapeLookup& shape_of = nullptr);
absl::StatusOr<Call> ParseCall(absl::string_view hlo);

// UNIMPLEMENTED says why a sound call cannot be tuned.
absl::StatusOr<Problem> ProblemOf(const Call& call);

// What XLA gives a matmul as its workspace.
inline uint64_t MatmulScratchBytes(int compute_capability) {
  return uint64_t{compute_capability >= 90 ? 32U : 4U} << 20;
}

// What XLA's key holds for the call: the instruction as it was before tuning. A matmul's scratch
// buffer depends on the GPU.
absl::StatusOr<std::string> KeyHloOf(const Call& call, int compute_capability = 90);

}  // namespace autotune::xla

#endif  // AUTOTUNE_FRAMEWORKS_XLA_CALL_H_
