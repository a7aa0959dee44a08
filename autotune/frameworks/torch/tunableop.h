// TunableOp, the part of PyTorch that runs a matmul with the algorithm that a file names: its keys,
// and that file.
#ifndef AUTOTUNE_FRAMEWORKS_TORCH_TUNABLEOP_H_
#define AUTOTUNE_FRAMEWORKS_TORCH_TUNABLEOP_H_

#include <compare>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "autotune/problem/problem.h"
#include "autotune/v1/offer.pb.h"

namespace autotune::torch {

struct Version {
  int major = 0;
  int minor = 0;
  int patch = 0;

  // From text such as "2.16.0+cu132". INVALID_ARGUMENT also for one that is older than 2.14.
  static absl::StatusOr<Version> Parse(absl::string_view text);

  // Whether it runs its own algorithm where an entry fails. 2.14 leaves the result uncomputed.
  bool FallsBack() const { return *this >= Version{2, 15}; }
  auto operator<=>(const Version&) const = default;
};
// The newest whose keys are known. A later one is taken to have the same.
inline constexpr Version kNewestKnown{2, 16};

// One way in which PyTorch makes a matmul.
struct Call {
  // The operation and the parameters, with a comma between.
  std::string key;
  // What runs where there is no entry.
  v1::PlainCall::Route route;
};

// Empty for a matmul that this PyTorch never makes, or never looks up.
std::vector<Call> CallsOf(const v1::Matmul& matmul, Version version);

// The commonest call with that key: aligned, and with packed batches. The key may be of any
// version.
absl::StatusOr<Problem> ProblemOfKey(absl::string_view operation, absl::string_view parameters);

// The other calls that share a key with `problem` in some version, apart from their alignment.
std::vector<Problem> OtherCallsOf(const Problem& problem);

// The validators, and each offer that has an algorithm. `offers` must name its device.
std::string ResultsFile(const v1::OfferList& offers, Version version);

}  // namespace autotune::torch

#endif  // AUTOTUNE_FRAMEWORKS_TORCH_TUNABLEOP_H_
