#include "autotune/problem/outline.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"

namespace autotune {
namespace {

// Returns the product of sizes such as "56x56".
double ProductOf(absl::string_view text) {
  double product = 1;
  for (const absl::string_view part : absl::StrSplit(text, 'x')) {
    if (double factor = 0; absl::SimpleAtod(part, &factor) && factor >= 1) product *= factor;
  }
  return product;
}

// "a=f16:col:t:768:0" becomes "a=f16:col:t".
std::string WithoutStrides(absl::string_view word) {
  const auto is_no_number = [](absl::string_view part) {
    return !std::ranges::all_of(part, absl::ascii_isdigit);
  };
  return absl::StrJoin(absl::StrSplit(word, ':', is_no_number), ":");
}

}  // namespace

Outline Outline::Of(const Operation& operation, absl::string_view key) {
  const std::vector<std::string> names = operation.size_names();
  Outline outline{std::vector<double>(names.size(), 1)};
  for (const absl::string_view word : absl::StrSplit(key, ' ')) {
    const size_t equals = word.find('=');
    const auto name = std::find(names.begin(), names.end(), word.substr(0, equals));
    if (name == names.end()) {
      outline.traits.push_back(WithoutStrides(word));
    } else {
      outline.sizes[name - names.begin()] = ProductOf(word.substr(equals + 1));
    }
  }
  std::ranges::sort(outline.traits);
  return outline;
}

double Outline::DistanceTo(const Outline& other) const {
  std::vector<absl::string_view> unshared;
  std::ranges::set_symmetric_difference(traits, other.traits, std::back_inserter(unshared));
  double distance = 2 * static_cast<double>(unshared.size());
  for (size_t i = 0; i < sizes.size(); ++i)
    distance += std::fabs(std::log2(sizes[i] / other.sizes[i]));
  return distance;
}

}  // namespace autotune
