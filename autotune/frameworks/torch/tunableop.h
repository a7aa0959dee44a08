// Reads and writes the keys of TunableOp, the part of PyTorch that runs a matmul with the algorithm
// that a file names, and writes that file. All functions are thread-safe.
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

  // Parses text such as "2.16.0+cu132". A version older than 2.14 is INVALID_ARGUMENT too.
  static absl::StatusOr<Version> Parse(absl::string_view text);

  // Returns whether PyTorch runs its own algorithm if an entry fails. 2.14 computes nothing then.
  bool FallsBack() const { return *this >= Version{2, 15}; }
  auto operator<=>(const Version&) const = default;
};
// This is the newest version whose keys are known. A later one is taken to have the same.
inline constexpr Version kNewestKnown{2, 16};

// A Call is one way in which PyTorch makes a matmul.
struct Call {
  // The key is the operation and the parameters, with a comma between.
  std::string key;
  // The route is what PyTorch runs if the file has no entry for the key.
  v1::PlainCall::Route route;
};

// Returns no calls for a matmul that this PyTorch never makes, or never looks up.
std::vector<Call> CallsOf(const v1::Matmul& matmul, Version version);

// Returns the commonest call with a key of any version: aligned, and with packed batches.
absl::StatusOr<Problem> ProblemOfKey(absl::string_view operation, absl::string_view parameters);

// Returns the other calls that share a key with `problem` in some version, apart from alignment.
std::vector<Problem> OtherCallsOf(const Problem& problem);

// Returns the validator lines, and each offer that has an algorithm. `offers` must name its device.
std::string ResultsFile(const v1::OfferList& offers, Version version);

}  // namespace autotune::torch

#endif  // AUTOTUNE_FRAMEWORKS_TORCH_TUNABLEOP_H_
