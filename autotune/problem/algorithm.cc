#include "autotune/problem/algorithm.h"

#include <algorithm>

#include "absl/hash/hash.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace autotune {

Knobs KnobsOf(const v1::AlgorithmProto& algorithm) {
  return {algorithm.tuning_knobs().begin(), algorithm.tuning_knobs().end()};
}

int64_t KnobOr(const v1::AlgorithmProto& algorithm, int64_t knob, int64_t fallback) {
  const auto found = algorithm.tuning_knobs().find(knob);
  return found == algorithm.tuning_knobs().end() ? fallback : found->second;
}

bool HasUndocumentedLtKnob(const v1::AlgorithmProto& algorithm) {
  return std::any_of(algorithm.tuning_knobs().begin(), algorithm.tuning_knobs().end(),
                     [](const auto& knob) { return knob.first > kLtClusterShape; });
}

v1::AlgorithmProto MakeAlgorithm(int64_t id, const Knobs& knobs, uint64_t workspace_bytes) {
  v1::AlgorithmProto algorithm;
  algorithm.set_algo_id(id);
  algorithm.mutable_tuning_knobs()->insert(knobs.begin(), knobs.end());
  algorithm.mutable_workspace_size()->set_value(workspace_bytes);
  return algorithm;
}

v1::AlgorithmProto PlainAlgorithm(v1::PlainCall::Route route) {
  // PyTorch gives a cuBLAS handle this much from Hopper on.
  constexpr uint64_t kCublasWorkspaceBytes = 32 << 20;
  return route == v1::PlainCall::CUBLAS
             ? MakeAlgorithm(kPlainCublasId, {}, kCublasWorkspaceBytes)
             : MakeAlgorithm(kPlainCublasLtId, {}, kUsualLtWorkspaceBytes);
}

std::string AlgorithmKey(const v1::AlgorithmProto& algorithm) {
  return absl::StrCat(algorithm.algo_id(), ":",
                      absl::StrJoin(KnobsOf(algorithm), ",", absl::PairFormatter("=")));
}

// A sum does not depend on the map's order.
size_t AlgorithmHash(const v1::AlgorithmProto& algorithm) {
  size_t hash = absl::HashOf(algorithm.algo_id());
  for (const auto& [knob, value] : algorithm.tuning_knobs())
    hash += absl::HashOf(algorithm.algo_id(), knob, value, knob);
  return hash;
}

bool Admits(const v1::Constraints& constraints, const v1::Candidate& candidate) {
  return (!constraints.has_max_workspace_bytes() ||
          WorkspaceBytes(candidate) <= constraints.max_workspace_bytes()) &&
         (constraints.allow_nondeterministic() || !candidate.nondeterministic()) &&
         (constraints.allow_reduced_precision() || !IsLessPrecise(candidate)) &&
         (!constraints.within_xla_list() || candidate.has_xla_position());
}

std::string ConstraintsKey(const v1::Constraints& constraints) {
  return absl::StrCat("workspace=",
                      constraints.has_max_workspace_bytes()
                          ? absl::StrCat(constraints.max_workspace_bytes())
                          : "any",
                      constraints.allow_nondeterministic() ? " nondeterministic" : "",
                      constraints.allow_reduced_precision() ? " reduced-precision" : "",
                      constraints.within_xla_list() ? " xla-list" : "");
}

}  // namespace autotune
