// Finds the library calls in HLO text, given line by line: modules, or bare instructions. A scanner
// holds one instruction and one computation's shapes at a time, and is not thread-safe.
#ifndef AUTOTUNE_FRAMEWORKS_XLA_MODULE_H_
#define AUTOTUNE_FRAMEWORKS_XLA_MODULE_H_

#include <cstdint>
#include <functional>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "autotune/frameworks/xla/call.h"

namespace autotune::xla {

class ModuleScanner {
 public:
  static constexpr size_t kMaxCallBytes = 1 << 20;
  // This limits the names and shapes of one computation.
  static constexpr size_t kMaxShapeBytes = 96 << 20;

  // Takes the line on which a call starts, its name, and the call or why it cannot be read.
  using Sink =
      std::function<absl::Status(int64_t line, const std::string& name, absl::StatusOr<Call> call)>;

  explicit ModuleScanner(Sink sink) : sink_(std::move(sink)) {}

  // Errors are the sink's, or a limit that was passed.
  absl::Status AddLine(absl::string_view line) { return AddLine(line, line_number_ + 1); }
  absl::Status AddLine(absl::string_view line, int64_t number);
  // Ends the present instruction. More lines may follow.
  absl::Status Finish();

  // These count the dots that are not library calls: in optimised HLO, those that XLA has fused.
  int64_t dots() const { return dots_; }
  double dot_flops() const { return dot_flops_; }

 private:
  absl::Status Emit(const std::string& name);
  absl::string_view ShapeOf(absl::string_view operand) const;
  void CountDot();

  Sink sink_;
  int64_t line_number_ = 0;
  int64_t statement_line_ = 1;
  std::string statement_;
  absl::flat_hash_map<std::string, std::string> shapes_;
  size_t shape_bytes_ = 0;
  int64_t dots_ = 0;
  double dot_flops_ = 0;
};

// Returns the FLOPs of the dots in a fusion's key.
double DotFlopsOf(absl::string_view hlo);

}  // namespace autotune::xla

#endif  // AUTOTUNE_FRAMEWORKS_XLA_MODULE_H_
