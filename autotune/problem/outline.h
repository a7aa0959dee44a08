// An Outline separates a problem's sizes from all else about it. It is read from a key, so that a
// store's problems can be compared without reading their results.
#ifndef AUTOTUNE_PROBLEM_OUTLINE_H_
#define AUTOTUNE_PROBLEM_OUTLINE_H_

#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "autotune/problem/operation.h"

namespace autotune {

struct Outline {
  // `key` must be one of that operation's.
  static Outline Of(const Operation& operation, absl::string_view key);

  // Counts 1 for each doubling of a size, and 2 for each trait that only one of the two has. Both
  // outlines must be of one operation.
  double DistanceTo(const Outline& other) const;

  // An image's height and width count as one size, their product.
  std::vector<double> sizes;
  // The traits are the key's other words, sorted, without the strides that follow from the sizes.
  std::vector<std::string> traits;
};

}  // namespace autotune

#endif  // AUTOTUNE_PROBLEM_OUTLINE_H_
