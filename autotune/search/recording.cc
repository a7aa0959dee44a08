#include "autotune/search/recording.h"

#include <utility>

#include "autotune/base/status.h"
#include "autotune/problem/algorithm.h"

namespace autotune {

v1::Recording::Entry& Recorder::EntryOf(const v1::Candidate& candidate) {
  v1::Recording::Entry*& entry = entries_[AlgorithmKey(candidate.algorithm())];
  if (entry == nullptr) {
    entry = recording_.add_entries();
    *entry->mutable_candidate() = candidate;
    entry->set_listed_at_s(ElapsedSeconds());
  }
  return *entry;
}

absl::StatusOr<Listing> Recorder::List(double wait_s) {
  ASSIGN_OR_RETURN(Listing listing, ProfilerWrapper::List(wait_s));
  for (const v1::Candidate& candidate : listing.candidates) EntryOf(candidate);
  return listing;
}

absl::StatusOr<std::vector<Outcome>> Recorder::Time(absl::Span<const Trial> batch,
                                                    wire::Pattern pattern) {
  ASSIGN_OR_RETURN(std::vector<Outcome> outcomes, ProfilerWrapper::Time(batch, pattern));
  for (size_t i = 0; i < batch.size(); ++i) {
    v1::Recording::Entry& entry = EntryOf(*batch[i].candidate);
    const std::vector<double>& samples_us = outcomes[i].samples_us;
    if (outcomes[i].failure) {
      *entry.mutable_run_failure() = *outcomes[i].failure;
    } else if (batch[i].runs == 0) {
      entry.set_warm_up_us(samples_us.at(0));
    } else {
      (pattern == wire::SINGLE || !HasPowerCap() ? entry.mutable_samples_us()
       : pattern == wire::BACK_TO_BACK           ? entry.mutable_back_to_back_us()
                                                 : entry.mutable_sustained_us())
          ->Add(samples_us.begin(), samples_us.end());
    }
  }
  return outcomes;
}

absl::StatusOr<Outcome> Recorder::Check(const v1::Candidate& candidate) {
  ASSIGN_OR_RETURN(Outcome outcome, ProfilerWrapper::Check(candidate));
  if (outcome.failure) *EntryOf(candidate).mutable_check_failure() = *outcome.failure;
  return outcome;
}

Replayer::Replayer(const v1::Recording& recording, uint64_t seed) : random_(seed) {
  for (const v1::Recording::Entry& entry : recording.entries()) {
    const bool usable =
        entry.has_warm_up_us() || entry.has_run_failure() || entry.candidate().has_known_bad();
    if (usable && entries_.emplace(AlgorithmKey(entry.candidate().algorithm()), &entry).second) {
      unlisted_.push_back(entry.candidate());
    }
  }
}

const v1::Recording::Entry& Replayer::EntryOf(const v1::Candidate& candidate) const {
  return *entries_.at(AlgorithmKey(candidate.algorithm()));
}

absl::StatusOr<Listing> Replayer::List(double /*wait_s*/) {
  return Listing{std::exchange(unlisted_, {}), true};
}

absl::StatusOr<Outcome> Replayer::WarmUp(const v1::Candidate& candidate) {
  const v1::Recording::Entry& entry = EntryOf(candidate);
  if (entry.has_run_failure()) return Outcome{.failure = entry.run_failure()};
  elapsed_us_ += entry.warm_up_us();
  return Outcome{{entry.warm_up_us()}};
}

absl::StatusOr<Outcome> Replayer::Measure(const v1::Candidate& candidate, int runs) {
  const v1::Recording::Entry& entry = EntryOf(candidate);
  const int recorded = entry.samples_us_size();
  Outcome outcome;
  for (int run = 0; run < runs; ++run) {
    outcome.samples_us.push_back(recorded == 0
                                     ? entry.warm_up_us()
                                     : entry.samples_us(static_cast<int>(random_() % recorded)));
    elapsed_us_ += outcome.samples_us.back();
  }
  return outcome;
}

absl::StatusOr<Outcome> Replayer::Check(const v1::Candidate& candidate) {
  RETURN_IF_ERROR(Measure(candidate, 1).status());
  const v1::Recording::Entry& entry = EntryOf(candidate);
  return entry.has_check_failure() ? Outcome{.failure = entry.check_failure()} : Outcome{};
}

}  // namespace autotune
