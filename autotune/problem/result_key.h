// A ResultKey is what a result is filed under. If any of its parts differs, a lookup misses.
#ifndef AUTOTUNE_PROBLEM_RESULT_KEY_H_
#define AUTOTUNE_PROBLEM_RESULT_KEY_H_

#include <compare>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "autotune/problem/device.h"
#include "autotune/v1/result.pb.h"

namespace autotune {

struct ResultKey {
  std::string problem;
  std::string model;
  std::string library;
  std::string version;
  v1::CacheState cache_state = v1::CACHE_COLD;

  static ResultKey Of(const v1::TuningResult& result) {
    return {result.problem().key(), ModelOf(result.device()), result.library().name(),
            result.library().version(), result.cache_state()};
  }

  // The text is stable across releases.
  std::string ToString() const {
    return absl::StrCat(model, "|", library, "|", version, "|", problem, "|", cache_state);
  }

  auto operator<=>(const ResultKey&) const = default;

  template <typename Hash>
  friend Hash AbslHashValue(Hash hash, const ResultKey& key) {
    return Hash::combine(std::move(hash), key.problem, key.model, key.library, key.version,
                         key.cache_state);
  }
};

}  // namespace autotune

#endif  // AUTOTUNE_PROBLEM_RESULT_KEY_H_
