#include "autotune/frameworks/torch/trials.h"

#include <map>

#include "autotune/problem/algorithm.h"
#include "tests/support/testing.h"

namespace autotune::torch {
namespace {

// Algorithm 1 takes 10 us, 2 takes 11, 3 takes 20, and the plain call 15, each times `slowness`.
class MadeUpDevice : public SerialProfiler {
 public:
  v1::TuningResult Try(const std::string& fields) {
    auto result = Proto<v1::TuningResult>(R"pb(
      kept {
        candidate { algorithm { algo_id: 1 } }
        time_us: 10
        samples: 20
      }
      kept {
        candidate { algorithm { algo_id: 2 } }
        time_us: 11
        samples: 20
      }
      kept {
        candidate { algorithm { algo_id: 3 } }
        time_us: 20
        samples: 20
      }
      coverage { budget_s: 60 })pb");
    const auto profile = [&](const Problem& problem, const auto& body) {
      loaded = problem.key();
      return body(*this);
    };
    const Problem problem = ProblemOf("m=8 n=8 k=8 dtype=bf16 " + fields);
    Must(TimePlainCalls(problem, profile, result));
    Must(CheckOtherCalls(problem, profile, result));
    return result;
  }

  absl::StatusOr<Listing> List(double /*wait_s*/) override { return Listing{.done = true}; }
  absl::StatusOr<Outcome> WarmUp(const v1::Candidate& candidate) override {
    return Measure(candidate, 1);
  }
  absl::StatusOr<Outcome> Measure(const v1::Candidate& candidate, int runs) override {
    const double time_us = candidate.algorithm().algo_id() == 1 ? 10 : 15;
    return Outcome{.samples_us = std::vector(runs, slowness * time_us),
                   .includes_launch = plain_call_waits && time_us == 15};
  }
  absl::StatusOr<Outcome> Check(const v1::Candidate& candidate) override {
    Outcome outcome;
    if (const auto kind = fault(candidate)) outcome.failure.emplace().set_kind(*kind);
    return outcome;
  }
  double ElapsedSeconds() const override { return 0; }

  double slowness = 1;
  bool plain_call_waits = false;
  std::string loaded;
  std::function<std::optional<v1::Failure::Kind>(const v1::Candidate&)> fault = [](const auto&) {
    return std::nullopt;
  };
};

TEST(Trials, ThePlainCallIsOnTheScaleOfTheSearch) {
  MadeUpDevice device;
  device.slowness = 1.3;
  const v1::TuningResult result = device.Try("");
  ASSERT_EQ(result.plain_calls_size(), 1);
  EXPECT_EQ(result.plain_calls(0).route(), v1::PlainCall::CUBLAS);
  EXPECT_NEAR(result.plain_calls(0).time_us(), 15, 1e-9);
  EXPECT_EQ(device.Try("epilogue=bias").plain_calls(0).route(), v1::PlainCall::CUBLASLT);
  EXPECT_EQ(device.Try("accumulate=1").plain_calls_size(), 2);
  EXPECT_EQ(device.Try("output_dtype=f32").plain_calls(0).route(), v1::PlainCall::CUBLAS);
}

TEST(Trials, APlainCallWhoseTimeIncludesTheHostsIsNotKept) {
  MadeUpDevice device;
  device.plain_call_waits = true;
  EXPECT_THAT(device.Try("").plain_calls(), IsEmpty());
}

TEST(Trials, ACandidateThatIsWrongUnderAnotherEpilogueIsMarked) {
  MadeUpDevice device;
  device.fault = [&](const v1::Candidate& candidate) {
    const bool wrong = candidate.algorithm().algo_id() == 1 &&
                       device.loaded.find("bias_relu") != std::string::npos;
    return wrong ? std::optional(v1::Failure::WRONG_RESULT) : std::nullopt;
  };
  const v1::TuningResult result = device.Try("epilogue=bias");
  EXPECT_EQ(result.kept(0).other_calls(), v1::Measurement::SOME_WRONG);
  EXPECT_EQ(result.kept(1).other_calls(), v1::Measurement::ALL_RIGHT);
  EXPECT_FALSE(result.kept(2).has_other_calls());
}

TEST(Trials, ARefusalDoesNotHideAWrongResultWithMoreWorkspace) {
  MadeUpDevice device;
  device.fault = [](const v1::Candidate& candidate) {
    return candidate.algorithm().algo_id() == 1 && WorkspaceBytes(candidate) > 0
               ? v1::Failure::WRONG_RESULT
               : v1::Failure::REFUSED;
  };
  const v1::TuningResult result = device.Try("");
  EXPECT_EQ(result.kept(0).other_calls(), v1::Measurement::SOME_WRONG);
  EXPECT_EQ(result.kept(1).other_calls(), v1::Measurement::SOME_REFUSED);
}

}  // namespace
}  // namespace autotune::torch
