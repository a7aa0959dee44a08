#ifndef AUTOTUNE_PROBLEM_PROBLEM_H_
#define AUTOTUNE_PROBLEM_PROBLEM_H_

#include <cstdint>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "autotune/v1/problem.pb.h"

namespace autotune {

// A valid convolution or matmul in canonical form. Keys and library descriptors are both built
// from this one value, so they cannot disagree.
class Problem {
 public:
  static constexpr size_t kMaxNameBytes = 1024;

  // INVALID_ARGUMENT names the field and the cause.
  static absl::StatusOr<Problem> Create(const v1::Problem& description);

  // Stable across processes, hosts and releases. Two problems share a key exactly when they hand
  // the library the same descriptors under the same numerics. The name does not count.
  const std::string& key() const { return proto_.key(); }
  const std::string& name() const { return proto_.name(); }

  // Holds a convolution or a matmul, never the short form.
  const v1::Problem& proto() const { return proto_; }
  bool is_convolution() const { return proto_.has_convolution(); }
  const v1::Convolution& convolution() const { return proto_.convolution(); }
  const v1::Matmul& matmul() const { return proto_.matmul(); }

  // A few words for a problem with no name. It does not identify the problem.
  std::string Summary() const;
  double Flops() const;
  // Of the operands and results, without workspace.
  int64_t TensorBytes() const;

 private:
  explicit Problem(v1::Problem proto) : proto_(std::move(proto)) {}

  v1::Problem proto_;
};

}  // namespace autotune

#endif  // AUTOTUNE_PROBLEM_PROBLEM_H_
