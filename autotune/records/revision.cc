#include "autotune/records/revision.h"

#include <algorithm>

#include "autotune/answer/choose.h"
#include "autotune/problem/algorithm.h"

namespace autotune {
namespace {

bool Misbehaved(const v1::TuningResult& attempt, const v1::Measurement& kept) {
  return std::ranges::any_of(attempt.failures(), [&](const v1::Failure& failure) {
    return IsFault(failure) &&
           AlgorithmKey(failure.algorithm()) == AlgorithmKey(kept.candidate().algorithm());
  });
}

void KeepCandidates(const v1::TuningResult& stored, v1::TuningResult& attempt) {
  google::protobuf::RepeatedPtrField<v1::Measurement> kept;
  for (const v1::Measurement& measurement : stored.kept()) {
    if (!Misbehaved(attempt, measurement)) *kept.Add() = measurement;
  }
  if (kept.empty()) return;
  v1::Coverage coverage = stored.coverage();
  if (coverage.short_race() && !attempt.coverage().short_race()) {
    // Otherwise the same request would search again and again.
    coverage.clear_short_race();
    coverage.set_cut_short(attempt.coverage().cut_short());
  }
  if (attempt.coverage().effort() == v1::EFFORT_FULL) {
    coverage.set_effort(v1::EFFORT_FULL);
    coverage.set_cut_short(attempt.coverage().cut_short());
  }
  if (attempt.coverage().effort() == v1::EFFORT_FULL && !attempt.coverage().stopped_early())
    coverage.clear_stopped_early();
  // A quick attempt says nothing of what a sweep would find with its budget.
  if (coverage.effort() == attempt.coverage().effort()) {
    coverage.set_budget_s(attempt.coverage().budget_s());
  } else {
    coverage.set_past_suggestions(true);
  }
  *attempt.mutable_coverage() = coverage;
  attempt.mutable_kept()->Swap(&kept);
  *attempt.mutable_plain_calls() = stored.plain_calls();
  attempt.set_tuned_by(stored.tuned_by());
  attempt.set_tuned_at_unix_s(stored.tuned_at_unix_s());
}

}  // namespace

bool GainsDisagree(const v1::TuningResult& earlier, const v1::TuningResult& later) {
  const auto usual = std::bind_front(Admits, v1::Constraints());
  const Choice first = Choose(earlier, usual);
  const Choice second = Choose(later, usual);
  const auto same = [](const v1::Measurement* a, const v1::Measurement* b) {
    return a != nullptr && b != nullptr &&
           AlgorithmKey(a->candidate().algorithm()) == AlgorithmKey(b->candidate().algorithm());
  };
  if (earlier.coverage().noisy() || !same(first.winner, second.winner) ||
      !same(first.library_default, second.library_default)) {
    return false;
  }
  const auto gain = [](const Choice& c) {
    return c.library_default->time_us() / c.winner->time_us();
  };
  return std::max(gain(first), gain(second)) > 1.3 * std::min(gain(first), gain(second));
}

v1::TuningResult NextRevision(const v1::TuningResult& stored, v1::TuningResult attempt,
                              bool replace) {
  if (!replace && !Supersedes(attempt, stored)) KeepCandidates(stored, attempt);
  // Without this, requests for a quick search and for a tiny sweep would undo each other for ever.
  const bool had_suggestions =
      !stored.coverage().short_race() &&
      (!stored.coverage().cut_short() || stored.coverage().past_suggestions());
  if (!replace && had_suggestions && attempt.coverage().cut_short()) {
    attempt.mutable_coverage()->set_past_suggestions(true);
  }
  attempt.set_replaces(stored.id());
  attempt.set_repeated_for_noise(stored.coverage().noisy());
  return attempt;
}

}  // namespace autotune
