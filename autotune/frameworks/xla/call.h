// Parses XLA's custom calls to cuDNN and cuBLAS, and turns them into problems and keys.
#ifndef AUTOTUNE_FRAMEWORKS_XLA_CALL_H_
#define AUTOTUNE_FRAMEWORKS_XLA_CALL_H_

#include <functional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "autotune/frameworks/xla/instruction.h"
#include "autotune/problem/problem.h"

namespace autotune::xla {

// Returns whether `text` has a convolution's or matmul's custom_call_target in it.
bool MentionsLibraryCall(absl::string_view text);

// Returns whether a key's HLO is such a call, and not a fusion.
bool IsLibraryKey(absl::string_view hlo);

struct Call {
  // The name is empty if the instruction has none.
  std::string name;
  // The target is the custom_call_target, without its quotes.
  std::string target;
  // The scratch buffer, if there is one, is the last result.
  std::vector<Shape> results;
  std::vector<Shape> operands;
  // Only the attributes that a key has are kept, in order.
  std::vector<std::pair<std::string, std::string>> attributes;

  absl::string_view Attribute(absl::string_view key) const { return ValueOf(attributes, key); }
};

// Returns the text of a named operand's shape, or "" if it is unknown.
using ShapeLookup = std::function<absl::string_view(absl::string_view name)>;
absl::StatusOr<Call> CallOf(const Instruction& instruction, const ShapeLookup& shape_of = nullptr);
absl::StatusOr<Call> ParseCall(absl::string_view hlo);

// Returns UNIMPLEMENTED, with the reason, for a valid call that cannot be tuned.
absl::StatusOr<Problem> ProblemOf(const Call& call);

// Returns the workspace that XLA gives a matmul.
inline uint64_t MatmulScratchBytes(int compute_capability) {
  return uint64_t{compute_capability >= 90 ? 32U : 4U} << 20;
}

// Returns the HLO of XLA's key for the call, which is the instruction as it was before tuning. A
// matmul's scratch buffer depends on the GPU.
absl::StatusOr<std::string> KeyHloOf(const Call& call, int compute_capability = 90);

}  // namespace autotune::xla

#endif  // AUTOTUNE_FRAMEWORKS_XLA_CALL_H_
