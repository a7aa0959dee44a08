// The table of operations: the kinds of problem that can be tuned. Its rows are never destroyed.
#ifndef AUTOTUNE_PROBLEM_OPERATION_H_
#define AUTOTUNE_PROBLEM_OPERATION_H_

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "autotune/v1/problem.pb.h"

namespace autotune {

namespace verify {
struct Contraction;
}

// Holds all that the daemon, the store and the check know of one operation. Every method is pure
// virtual, so none can be left out. All but Canonicalize take a canonical problem.
class Operation {
 public:
  virtual ~Operation() = default;

  // Returns a name such as "conv".
  virtual std::string name() const = 0;
  // Returns the kinds that listings tell apart, such as "forward". They are stable across releases.
  virtual std::vector<std::string> varieties() const = 0;
  // Returns the words of a key, such as "m" in "m=8", in which neighbouring problems differ.
  virtual std::vector<std::string> size_names() const = 0;

  // Sets the form of `canonical`, with every default filled in. INVALID_ARGUMENT names the field.
  virtual absl::Status Canonicalize(const v1::Problem& description,
                                    v1::Problem& canonical) const = 0;

  // Problem documents these four. A key starts with the operation's name.
  virtual std::string Key(const v1::Problem& problem) const = 0;
  virtual std::string Summary(const v1::Problem& problem) const = 0;
  virtual double Flops(const v1::Problem& problem) const = 0;
  virtual int64_t TensorBytes(const v1::Problem& problem) const = 0;

  virtual std::string Variety(const v1::Problem& problem) const = 0;
  virtual v1::DataType InputType(const v1::Problem& problem) const = 0;
  // Returns the problem's tensors, and the sum that a candidate's result is checked against.
  virtual verify::Contraction AsContraction(const v1::Problem& problem) const = 0;
};

const Operation& ConvolutionOperation();
const Operation& MatmulOperation();

absl::Span<const Operation* const> Operations();

// Returns null if the problem is empty, or this build does not have its operation.
const Operation* OperationOf(const v1::Problem& problem);

}  // namespace autotune

#endif  // AUTOTUNE_PROBLEM_OPERATION_H_
