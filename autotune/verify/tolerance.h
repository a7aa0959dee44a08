// Chooses the data that a check runs on, and the error that it forgives. See docs/checking.md.
#ifndef AUTOTUNE_VERIFY_TOLERANCE_H_
#define AUTOTUNE_VERIFY_TOLERANCE_H_

#include <cstdint>

#include "autotune/v1/result.pb.h"
#include "autotune/verify/contraction.h"
#include "autotune/verify/kernels.h"

namespace autotune::verify {

struct CheckPlan {
  Pattern pattern;
  // The magnitude of rhs's elements is a power of two that brings scaled sums near 1, where
  // activations bend and narrow outputs neither overflow nor saturate; near 8 before a ReLU. The
  // other inputs have magnitude 1.
  double rhs_unit;
  // These are the sizes of the reference table. Axes 1 and 2 are the periods of lhs and rhs.
  Index table_sizes;
  // With few distinct sums an error could cancel in all of them, so fresh data is drawn this often.
  int rounds;
};

CheckPlan PlanCheck(const Contraction& contraction, double reference_terms);

Tolerance ToleranceFor(const Contraction& contraction, const CheckPlan& plan,
                       const v1::Candidate& candidate);

}  // namespace autotune::verify

#endif  // AUTOTUNE_VERIFY_TOLERANCE_H_
