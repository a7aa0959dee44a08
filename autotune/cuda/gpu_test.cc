// These need a GPU, and are skipped without one.
#include <cuda_runtime_api.h>

#include "autotune/cuda/gpu_backend.h"
#include "autotune/problem/algorithm.h"
#include "autotune/problem/known_bad.h"
#include "autotune/problem/libraries.h"
#include "autotune/problem/statistics.h"
#include "autotune/worker/session.h"
#include "tests/support/candidates.h"

namespace autotune::cuda {
namespace {

class Gpu : public ::testing::Test {
 protected:
  void SetUp() override {
    auto made = MakeGpuBackend(std::nullopt);
    if (!made.ok()) GTEST_SKIP() << made.status();
    backend = *std::move(made);
    description = Must(backend->Describe());
  }

  std::string LibraryOf(const Problem& problem) const {
    return DefaultLibrary(problem, description)->name();
  }

  std::vector<v1::Candidate> Suggestions(const Problem& problem) const {
    std::vector<v1::Candidate> all =
        ListAll(*Must(backend->Open(problem, LibraryOf(problem))), {v1::EFFORT_QUICK});
    std::erase_if(all, [&](const v1::Candidate& c) {
      return KnownBad(problem, description, c.algorithm()).has_value();
    });
    return all;
  }

  static Timing Time(Session& session, const v1::Candidate& candidate, int runs,
                     wire::Pattern pattern = wire::SINGLE, double leader_us = 0) {
    wire::Request::Measure request;
    *request.add_trials()->mutable_algorithm() = candidate.algorithm();
    request.mutable_trials(0)->set_runs(runs);
    request.set_pattern(pattern);
    request.set_leader_us(leader_us);
    return Must(Must(session.Measure(request)).at(0));
  }

  double TimeUs(const std::string& fields, v1::CacheState cache_state,
                wire::Pattern pattern = wire::SINGLE) const {
    const Problem problem = ProblemOf(fields);
    const auto session = Must(Session::Open(*backend, problem, LibraryOf(problem), cache_state));
    const v1::Candidate candidate = Suggestions(problem).at(0);
    const double first_us = Time(*session, candidate, 1).samples_us.at(0);
    return Summarize(Time(*session, candidate, 20, pattern, first_us).samples_us).time_us;
  }

  std::unique_ptr<Backend> backend;
  v1::Device description;
};

class GpuForm : public Gpu, public ::testing::WithParamInterface<Problem> {};
INSTANTIATE_TEST_SUITE_P(All, GpuForm, ::testing::ValuesIn(AllForms()), FormName);

TEST_P(GpuForm, TheLibrarysFirstChoicePassesTheCheckAndIsTimed) {
  const std::vector<v1::Candidate> candidates = Suggestions(GetParam());
  if (candidates.empty() && description.compute_capability() < 90)
    GTEST_SKIP() << "this GPU lacks the form";
  ASSERT_THAT(candidates, Not(IsEmpty()));
  const auto session =
      Must(Session::Open(*backend, GetParam(), LibraryOf(GetParam()), v1::CACHE_COLD));
  EXPECT_EQ(Must(session->Check(candidates[0])).value_or(v1::Failure()).reason(), "")
      << candidates[0].description();
  for (const wire::Pattern pattern : {wire::SINGLE, wire::BACK_TO_BACK})
    EXPECT_THAT(Time(*session, candidates[0], 3, pattern, 10).samples_us, Each(::testing::Gt(0.5)));
}

TEST_F(Gpu, TheCheckCatchesFaultsOnTheDevice) {
  const Problem problem = ProblemOf("m=1 n=8 k=11528 dtype=f16 output_dtype=f32");
  const Backend::Hardware hardware = Must(backend->Acquire());
  const auto verifier = Must(verify::Verifier::Create(problem, *hardware.device));
  const auto kind = [&](const Problem& computed, int64_t stray_offset) {
    const v1::Candidate candidate = Suggestions(computed).at(0);
    const auto planner = Must(backend->Open(computed, LibraryOf(computed)));
    const auto plan = Must(planner->Build(candidate.algorithm()));
    return Must(verifier->Check(candidate,
                                [&](const Buffers& buffers) {
                                  Must(plan->Launch(buffers));
                                  if (stray_offset == 0) return absl::OkStatus();
                                  return hardware.device->Set(
                                      static_cast<uint8_t*>(buffers.tensors[kOut]) + stray_offset,
                                      0, 1);
                                }))
        .value_or(v1::Failure())
        .kind();
  };
  EXPECT_EQ(kind(problem, 0), v1::Failure::KIND_UNSPECIFIED);
  EXPECT_EQ(kind(ProblemOf("m=1 n=8 k=11520 dtype=f16 output_dtype=f32"), 0),
            v1::Failure::WRONG_RESULT);
  EXPECT_EQ(kind(problem, 32), v1::Failure::OUT_OF_BOUNDS);
}

TEST_F(Gpu, ChecksTensorsPast2To31Elements) {
  const Problem problem = ProblemOf("m=65600 n=32768 k=16 dtype=f16");
  if (problem.TensorBytes() > description.memory_bytes())
    GTEST_SKIP() << "it has too little memory";
  const auto session = Must(Session::Open(*backend, problem, LibraryOf(problem), v1::CACHE_COLD));
  EXPECT_EQ(Must(session->Check(Suggestions(problem).at(0))).value_or(v1::Failure()).reason(), "");
}

// The weights take a quarter of L2.
TEST_F(Gpu, TheFlushAndTheRotationBothReachTheCache) {
  const std::string fields =
      absl::StrCat("m=1 k=1024 dtype=f16 trans_b=1 n=", description.l2_bytes() / 8192);
  for (const wire::Pattern pattern : {wire::SINGLE, wire::BACK_TO_BACK})
    EXPECT_GT(TimeUs(fields, v1::CACHE_COLD, pattern),
              1.05 * TimeUs(fields, v1::CACHE_WARM, pattern));
}

TEST_F(Gpu, AShortKernelIsQuickerInAGraphThanAlone) {
  const std::string fields = "m=16 n=64 k=64 dtype=bf16";
  EXPECT_LT(TimeUs(fields, v1::CACHE_COLD, wire::BACK_TO_BACK), TimeUs(fields, v1::CACHE_COLD));
}

TEST_F(Gpu, NoSuggestionOfCublasLtIsLostOrNeedsRawBytes) {
  for (const Problem& form : Forms(ProblemKind::kMatmul)) {
    if (form.matmul().alignment_bytes() < 256 || description.compute_capability() < 90) continue;
    int next = 0;
    for (const v1::Candidate& candidate :
         ListAll(*Must(backend->Open(form, LibraryOf(form))), {v1::EFFORT_QUICK})) {
      EXPECT_LT(KnobsOf(candidate.algorithm()).rbegin()->first, kLtFirstWord)
          << candidate.description();
      if (!candidate.has_xla_position()) continue;
      EXPECT_EQ(candidate.xla_position().index(), next) << form.name();
      next = candidate.xla_position().index() + 1;
    }
    EXPECT_GT(next, 0) << form.name();
  }
}

TEST_F(Gpu, RunningOutOfMemoryDoesNoHarm) {
  verify::Device& device = *Must(backend->Acquire()).device;
  EXPECT_TRUE(Fails(device.Allocate(int64_t{1} << 44), Code::kResourceExhausted));
  EXPECT_GT(TimeUs("m=64 n=64 k=64", v1::CACHE_COLD), 0);
}

// It poisons the process, so CTest and the bundle give it one of its own.
TEST_F(Gpu, AnIllegalAddressIsADeviceFault) {
  verify::Device& device = *Must(backend->Acquire()).device;
  Must(device.Run(verify::FillNoise{nullptr, verify::Scalar::kF32, 1024, 0}));
  EXPECT_TRUE(Fails(device.Wait(), Code::kDataLoss, "illegal"));
}

}  // namespace
}  // namespace autotune::cuda
