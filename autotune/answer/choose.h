// Makes decisions about a stored result. All functions are thread-safe and need no device.
#ifndef AUTOTUNE_ANSWER_CHOOSE_H_
#define AUTOTUNE_ANSWER_CHOOSE_H_

#include <functional>

#include "autotune/v1/result.pb.h"
#include "autotune/v1/service.pb.h"

namespace autotune {

// A Choice points into the result, which must outlive it.
struct Choice {
  // The winner is null if no kept candidate is admitted.
  const v1::Measurement* winner = nullptr;
  // The default is null if no candidate from the library's own list is admitted.
  const v1::Measurement* library_default = nullptr;
  // The first pick is the earliest kept candidate of the library's own list, admitted or not.
  const v1::Measurement* first_pick = nullptr;
};

// Picks the best admitted candidate, or the default if the gain is in doubt or the run was noisy.
Choice Choose(const v1::TuningResult& result,
              const std::function<bool(const v1::Candidate&)>& admitted);

// Returns whether a search with `options` would be fuller than the one behind `stored`: after a
// short race or a quick search, after one cut short by a smaller budget, or once after a noisy one.
bool WantsFullerSearch(const v1::TuningResult& stored, const v1::SearchOptions& options);

// Returns whether the kernel itself misbehaved, as opposed to being declined or lacking memory.
inline bool IsFault(const v1::Failure& failure) {
  return failure.kind() >= v1::Failure::DEVICE_FAULT &&
         failure.kind() <= v1::Failure::OUT_OF_BOUNDS;
}

// Returns whether `fresh` covered as much as `stored`, or was quiet where `stored` was noisy.
bool Supersedes(const v1::TuningResult& fresh, const v1::TuningResult& stored);

}  // namespace autotune

#endif  // AUTOTUNE_ANSWER_CHOOSE_H_
