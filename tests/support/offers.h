// A fixture that builds a result by hand, and shows which of its candidates are offered.
#ifndef TESTS_SUPPORT_OFFERS_H_
#define TESTS_SUPPORT_OFFERS_H_

#include "autotune/answer/offers.h"
#include "tests/support/testing.h"

namespace autotune {

class OffersFixture : public ::testing::Test {
 protected:
  // In order of preference. `candidate` is more of v1::Candidate's fields.
  v1::Measurement& Keep(int id, double time_us, const std::string& candidate = "") {
    v1::Measurement& kept = *result.add_kept();
    *kept.mutable_candidate() = Proto<v1::Candidate>(candidate);
    kept.mutable_candidate()->mutable_algorithm()->set_algo_id(id);
    kept.mutable_candidate()->set_alignment_bytes(16);
    kept.set_time_us(time_us);
    kept.set_samples(50);
    kept.set_other_calls(v1::Measurement::ALL_RIGHT);
    return kept;
  }
  void TimePlainCall(v1::PlainCall::Route route, double time_us) {
    v1::PlainCall& plain = *result.add_plain_calls();
    plain.set_route(route);
    plain.set_time_us(time_us);
    plain.set_samples(50);
  }

  std::vector<v1::Offer> For(const std::string& fields) {
    const Problem problem = ProblemOf(fields);
    *result.mutable_problem() = problem.proto();
    *result.mutable_device() = Proto<v1::Device>("name: 'GPU' compute_capability: 90");
    result.mutable_library()->set_name(problem.is_matmul() ? kCublasLt : kCudnn);
    result.mutable_library()->set_version("99.0.0");
    const ScopedProblem scoped = Must(ScopedProblemOf(result));
    return OffersOf(scoped);
  }
  virtual std::vector<v1::Offer> OffersOf(const ScopedProblem& scoped) = 0;
  // The ids of the offers, or why there is none.
  std::string Of(const std::string& fields = "m=8 n=8 k=64 dtype=bf16") {
    std::string text;
    for (const v1::Offer& offer : For(fields)) {
      absl::StrAppend(
          &text, text.empty() ? "" : " ",
          offer.has_algorithm() ? absl::StrCat(offer.algorithm().algo_id()) : offer.left_out());
    }
    return text;
  }
  std::string OfConvolution() { return Of("n=1 c=8 k=8 h=4 r=3"); }

  v1::TuningResult result;
  RuleSet rules;
};

}  // namespace autotune

#endif  // TESTS_SUPPORT_OFFERS_H_
