#include "autotune/search/confirm.h"

#include <set>
#include <string>

#include "autotune/base/status.h"
#include "autotune/problem/algorithm.h"

namespace autotune {
namespace {

class WithEarlierLeaders : public ProfilerWrapper {
 public:
  WithEarlierLeaders(Profiler& inner, const v1::TuningResult& earlier)
      : ProfilerWrapper(inner), earlier_(earlier) {}

  absl::StatusOr<Listing> List(double wait_s) override {
    ASSIGN_OR_RETURN(Listing listing, ProfilerWrapper::List(wait_s));
    for (const v1::Candidate& candidate : listing.candidates) {
      listed_.insert(AlgorithmKey(candidate.algorithm()));
    }
    if (!listing.done) return listing;
    for (const v1::Measurement& kept : earlier_.kept()) {
      if (listed_.contains(AlgorithmKey(kept.candidate().algorithm()))) continue;
      // The candidate's positions in the library's lists hold only for the other problem.
      v1::Candidate& candidate = listing.candidates.emplace_back(kept.candidate());
      candidate.clear_heuristic_rank();
      ClearListPosition(candidate);
    }
    return listing;
  }

 private:
  const v1::TuningResult& earlier_;
  std::set<std::string> listed_;
};

}  // namespace

absl::StatusOr<v1::TuningResult> Confirm(Profiler& profiler, const v1::TuningResult& earlier,
                                         const v1::SearchOptions& options,
                                         const ProgressCallback& on_progress) {
  WithEarlierLeaders both(profiler, earlier);
  ASSIGN_OR_RETURN(v1::TuningResult result, Search(both, options, on_progress));
  // A search that was cut short or kept nothing claims only its own coverage.
  if (result.coverage().cut_short() || result.kept().empty()) return result;
  v1::Coverage coverage = earlier.coverage();
  coverage.set_search_s(result.coverage().search_s());
  coverage.set_noisy(result.coverage().noisy());
  *result.mutable_coverage() = coverage;
  return result;
}

}  // namespace autotune
