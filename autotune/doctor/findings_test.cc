// What the rehearsal card cannot act out. test_doctor.py has the rest.
#include "autotune/doctor/findings.h"

#include "tests/support/testing.h"

namespace autotune::doctor {
namespace {

TEST(Findings, ATimerThatDisagreesWithTheGpusClockFails) {
  EXPECT_EQ(Timer(Proto<v1::Vitals>("timer_step_us: 0.5 timer_ratio: 1.01")).verdict(),
            v1::Finding::PASS);
  EXPECT_EQ(Timer(Proto<v1::Vitals>("timer_step_us: 0.5 timer_ratio: 1.2")).verdict(),
            v1::Finding::FAIL);
}

TEST(Findings, AMissingLibraryIsToldFromAnUnknownError) {
  const v1::Finding missing =
      FromError("driver", absl::AbortedError("the worker exited with status 127"));
  EXPECT_EQ(missing.check(), "libraries");
  EXPECT_THAT(missing.fix(), HasSubstr("--libraries"));
  EXPECT_THAT(FromError("matmul", absl::InternalError("odd")).fix(), HasSubstr("--report"));
}

TEST(Findings, ATuningInWhichNothingPassedFails) {
  const v1::Finding finding = Tuning(
      "matmul", Proto<v1::TuningResult>("failures { kind: WRONG_RESULT reason: 'off by 2' }"));
  EXPECT_EQ(finding.verdict(), v1::Finding::FAIL);
  EXPECT_THAT(finding.detail(), HasSubstr("off by 2"));
}

TEST(Findings, EnginesThatDoNotCompilePointToNvrtc) {
  const v1::Finding finding =
      RuntimeCompilation(Proto<v1::Recording>("entries { candidate { runtime_compiled: true } "
                                              "run_failure { kind: REFUSED reason: 'no' } }"));
  EXPECT_EQ(finding.verdict(), v1::Finding::WARN);
  EXPECT_THAT(finding.fix(), HasSubstr("NVRTC"));
}

}  // namespace
}  // namespace autotune::doctor
