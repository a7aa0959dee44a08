// Lists the forms of a convolution that compute the same values once the data is converted:
// channels first or last, channels padded with zeros, and int8 vectorised where the device can.
#ifndef AUTOTUNE_OPERATIONS_CONVOLUTION_VARIANTS_H_
#define AUTOTUNE_OPERATIONS_CONVOLUTION_VARIANTS_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "autotune/problem/problem.h"
#include "autotune/v1/result.pb.h"

namespace autotune {

struct Variant {
  std::string change;
  Problem problem;
};

// Returns the problem as given, and then its other forms. No two have the same key.
absl::StatusOr<std::vector<Variant>> LayoutVariants(const Problem& problem,
                                                    const v1::Device& device);

}  // namespace autotune

#endif  // AUTOTUNE_OPERATIONS_CONVOLUTION_VARIANTS_H_
