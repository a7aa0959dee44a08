// Listing and checking every candidate of a planner, for the libraries' tests.
#ifndef AUTOTUNE_TESTS_SUPPORT_CANDIDATES_H_
#define AUTOTUNE_TESTS_SUPPORT_CANDIDATES_H_

#include <memory>
#include <string>
#include <vector>

#include "autotune/verify/host_device.h"
#include "autotune/verify/verifier.h"
#include "autotune/worker/backend.h"
#include "tests/support/testing.h"

namespace autotune {

inline std::vector<v1::Candidate> ListAll(Planner& planner, const ListOptions& options = {}) {
  std::vector<v1::Candidate> all;
  Must(planner.List(options, [&](const std::vector<v1::Candidate>& some) {
    all.insert(all.end(), some.begin(), some.end());
  }));
  return all;
}

// Why the candidate fails the check on the host; empty if it passes.
inline std::string FaultOf(const Problem& problem, Planner& planner,
                           const v1::Candidate& candidate) {
  verify::HostDevice device(1 << 30, 1e6);
  const std::unique_ptr<Plan> plan = Must(planner.Build(candidate.algorithm()));
  const auto verdict =
      Must(Must(verify::Verifier::Create(problem, device))
               ->Check(candidate, [&](const Buffers& buffers) { return plan->Launch(buffers); }));
  return verdict ? verdict->reason() : "";
}

}  // namespace autotune

#endif  // AUTOTUNE_TESTS_SUPPORT_CANDIDATES_H_
