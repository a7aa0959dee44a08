// Enumerates the product of some knobs' values. The points are numbered so that threads can share
// them out, and point 0 takes the first value of each knob.
#ifndef AUTOTUNE_PROBLEM_KNOB_SPACE_H_
#define AUTOTUNE_PROBLEM_KNOB_SPACE_H_

#include <algorithm>
#include <cstdint>
#include <utility>
#include <vector>

#include "autotune/problem/algorithm.h"

namespace autotune {

// Returns `base`, with the knobs of `changes` set as they are there.
inline Knobs Overlay(Knobs base, const Knobs& changes) {
  for (const auto& [knob, value] : changes) base[knob] = value;
  return base;
}

class KnobSpace {
 public:
  // A knob with no values is left out.
  void Add(int64_t knob, std::vector<int64_t> values) {
    if (values.empty()) return;
    // No budget gets anywhere near the cap.
    size_ = std::min(size_ * std::ssize(values), int64_t{1} << 40);
    axes_.emplace_back(knob, std::move(values));
  }

  int64_t size() const { return size_; }

  Knobs At(int64_t point, Knobs base = {}) const {
    for (const auto& [knob, values] : axes_) {
      base[knob] = values[point % std::ssize(values)];
      point /= std::ssize(values);
    }
    return base;
  }

  std::vector<Knobs> All() const {
    std::vector<Knobs> points;
    points.reserve(size_);
    for (int64_t point = 0; point < size_; ++point) points.push_back(At(point));
    return points;
  }

 private:
  std::vector<std::pair<int64_t, std::vector<int64_t>>> axes_;
  int64_t size_ = 1;
};

}  // namespace autotune

#endif  // AUTOTUNE_PROBLEM_KNOB_SPACE_H_
