// A Problem is a valid convolution or matmul in canonical form. It is an immutable value, which
// threads may share. Keys and library descriptors are both built from it, so they cannot disagree.
//
//   ASSIGN_OR_RETURN(const Problem problem, Problem::Create(request.problems(0)));
//   const std::string& key = problem.key();  // Equal however the problem was spelled.
//   if (problem.is_matmul()) Use(problem.matmul());  // Every default is filled in.
#ifndef AUTOTUNE_PROBLEM_PROBLEM_H_
#define AUTOTUNE_PROBLEM_PROBLEM_H_

#include <cstdint>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "autotune/problem/operation.h"
#include "autotune/v1/problem.pb.h"

namespace autotune {

class Problem {
 public:
  static constexpr size_t kMaxNameBytes = 1024;

  // INVALID_ARGUMENT names the field and the cause.
  static absl::StatusOr<Problem> Create(const v1::Problem& description);

  // The key is stable across processes, hosts and releases. Two problems share one exactly when
  // they hand the library the same descriptors under the same numerics. The name does not count.
  const std::string& key() const { return proto_.key(); }
  const std::string& name() const { return proto_.name(); }

  // Returns the canonical proto, in which a matmul is never in the short (row-major) form.
  const v1::Problem& proto() const { return proto_; }
  const Operation& operation() const { return *operation_; }
  // More operations may be added, so do not take either test for the other's opposite.
  bool is_convolution() const { return proto_.has_convolution(); }
  bool is_matmul() const { return proto_.has_matmul(); }
  const v1::Convolution& convolution() const { return proto_.convolution(); }
  const v1::Matmul& matmul() const { return proto_.matmul(); }

  // Returns a few words to show for a problem with no name. They do not identify the problem.
  std::string Summary() const { return operation_->Summary(proto_); }
  double Flops() const { return operation_->Flops(proto_); }
  // Returns the size of the operands and results, without workspace.
  int64_t TensorBytes() const { return operation_->TensorBytes(proto_); }

 private:
  explicit Problem(const Operation& operation) : operation_(&operation) {}

  const Operation* operation_;
  v1::Problem proto_;
};

}  // namespace autotune

#endif  // AUTOTUNE_PROBLEM_PROBLEM_H_
