#include "autotune/problem/operation.h"

#include <array>

namespace autotune {

absl::Span<const Operation* const> Operations() {
  static const std::array kOperations = {&MatmulOperation(), &ConvolutionOperation()};
  return kOperations;
}

// With no default, a form that is added to the proto and not here does not compile.
const Operation* OperationOf(const v1::Problem& problem) {
  switch (problem.form_case()) {
    case v1::Problem::kConvolution:
      return &ConvolutionOperation();
    case v1::Problem::kMatmul:
    case v1::Problem::kRowMajorMatmul:
      return &MatmulOperation();
    case v1::Problem::FORM_NOT_SET:
      break;
  }
  return nullptr;
}

}  // namespace autotune
