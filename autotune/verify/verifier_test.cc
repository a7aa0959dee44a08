#include "autotune/verify/verifier.h"

#include <numeric>
#include <span>

#include "autotune/problem/algorithm.h"
#include "autotune/verify/host_device.h"
#include "tests/support/naive.h"
#include "tests/support/testing.h"

namespace autotune::verify {
namespace {

constexpr int kWorkspaceBytes = 100;

// What the check makes of a matmul with these habits, after which `mischief` runs.
v1::Failure Judge(const std::string& fields, const Habits& habits,
                  const std::function<void(const Buffers&)>& mischief = nullptr,
                  double reference_terms = 1e7) {
  const Problem problem = ProblemOf(fields);
  HostDevice device(1 << 30, reference_terms);
  v1::Candidate candidate;
  *candidate.mutable_algorithm() = MakeAlgorithm(0, {}, kWorkspaceBytes);
  return Must(Must(Verifier::Create(problem, device))
                  ->Check(candidate,
                          [&](const Buffers& buffers) {
                            NaiveMatmul(problem.matmul(), buffers, habits);
                            if (mischief) mischief(buffers);
                            return absl::OkStatus();
                          }))
      .value_or(v1::Failure());
}

uint8_t& ByteOf(void* data, int64_t offset) { return static_cast<uint8_t*>(data)[offset]; }

class EachType : public ::testing::TestWithParam<std::string> {};
INSTANTIATE_TEST_SUITE_P(Verifier, EachType,
                         ::testing::Values("dtype=f16", "dtype=f16 output_dtype=f32", "dtype=bf16",
                                           "dtype=f32", "dtype=f32 tf32=1", "dtype=f64",
                                           "dtype=s8"));

TEST_P(EachType, PassesAnHonestKernel) {
  EXPECT_EQ(Judge("m=1 n=8 k=11528 " + GetParam(), {}).reason(), "");
}

TEST_P(EachType, CatchesTheLast8Of11528TermsDropped) {
  for (const char* shape : {"m=1 n=8 k=11528 ", "m=1 n=1 k=11528 "}) {
    EXPECT_EQ(Judge(shape + GetParam(), {.dropped_terms = 8}).kind(), v1::Failure::WRONG_RESULT)
        << shape;
  }
}

TEST_P(EachType, CatchesTheLastOutputUnwritten) {
  const v1::Failure failure =
      Judge("m=9 n=7 k=16 batch=2 " + GetParam(), {.skips_last_output = true});
  EXPECT_EQ(failure.kind(), v1::Failure::WRONG_RESULT);
  EXPECT_THAT(failure.reason(), HasSubstr("element 125 "));
}

TEST(Verifier, CatchesRowWiseScalesAlongTheWrongAxis) {
  const std::string fields = "m=16 n=16 k=64 trans_b=1 dtype=f8e4m3 row_wise_scales=1";
  EXPECT_EQ(Judge(fields, {}).reason(), "");
  EXPECT_EQ(Judge(fields, {.swaps_scales = true}).kind(), v1::Failure::WRONG_RESULT);
}

TEST(Verifier, CatchesABiasGradientThatLacksATerm) {
  // It is the sum of each of the 4 rows of the full form's A, which has 64 columns.
  const auto summing = [](int terms) {
    return Judge("m=8 n=4 k=64 trans_b=1 epilogue=bgradb tf32=1", {},
                 [terms](const Buffers& buffers) {
                   const auto* a = static_cast<const float*>(buffers.tensors[kLhs]);
                   for (ptrdiff_t row = 0; row < 4; ++row) {
                     static_cast<float*>(buffers.tensors[kBiasGradient])[row] =
                         std::accumulate(a + 64 * row, a + 64 * row + terms, 0.0F);
                   }
                 });
  };
  EXPECT_EQ(summing(64).reason(), "");
  EXPECT_THAT(summing(63).reason(), HasSubstr("bias gradient"));
}

TEST(Verifier, CatchesAnAmaxThatIsTooSmallTooLargeOrUnwritten) {
  const auto off_by = [](std::optional<float> factor) {
    const std::string fields =
        "m=16 n=16 k=64 trans_b=1 dtype=f8e4m3 output_dtype=f32 row_wise_scales=1 amax=1";
    return Judge(fields, {},
                 [factor](const Buffers& buffers) {
                   const auto [least, most] = std::ranges::minmax(
                       std::span(static_cast<float*>(buffers.tensors[kOut]), 256));
                   if (factor)
                     *static_cast<float*>(buffers.tensors[kAmax]) =
                         *factor * std::max(-least, most);
                 })
        .reason();
  };
  EXPECT_EQ(off_by(1), "");
  for (const std::optional<float> factor : {std::optional(0.9F), {1.1F}, {}})
    EXPECT_THAT(off_by(factor), HasSubstr("amax"));
}

TEST(Verifier, CatchesAnActivationsGradientThatIsLeftOut) {
  for (const std::string epilogue : {"drelu", "dgelu"})
    EXPECT_EQ(Judge("m=8 n=8 k=64 epilogue=" + epilogue, {}).kind(), v1::Failure::WRONG_RESULT);
}

TEST(Verifier, CatchesOneByteWrittenOutside) {
  for (const auto& [slot, offset] :
       {std::pair{kOut, -1}, {kOut, 64}, {kLhs, -1}, {kLhs, 64}, {kRhs, 64}, {kRhs, 5}}) {
    const auto stray = [slot, offset](const Buffers& buffers) {
      ByteOf(buffers.tensors[slot], offset) ^= 1;
    };
    EXPECT_EQ(Judge("m=4 n=4 k=4", {}, stray).kind(), v1::Failure::OUT_OF_BOUNDS)
        << +slot << " " << offset;
  }
  EXPECT_THAT(
      Judge("m=4 n=4 k=4", {}, [](const Buffers& b) { ByteOf(b.workspace, kWorkspaceBytes) = 0; })
          .reason(),
      HasSubstr("outside the workspace"));
  EXPECT_EQ(Judge("m=4 n=4 k=4", {},
                  [](const Buffers& b) { ByteOf(b.workspace, kWorkspaceBytes - 1) = 0; })
                .reason(),
            "");
}

TEST(Verifier, CatchesAWriteBetweenRows) {
  EXPECT_EQ(Judge("m=4 n=4 k=4 ldd=6", {}).reason(), "");
  EXPECT_THAT(
      Judge("m=4 n=4 k=4 ldd=6", {}, [](const Buffers& b) { ByteOf(b.tensors[kOut], 16) = 0; })
          .reason(),
      HasSubstr("gap"));
}

TEST(Verifier, ComparesEveryOutputWhenTheReferenceIsFolded) {
  const char* large = "m=150 n=140 k=64 dtype=f16";
  EXPECT_EQ(Judge(large, {}, nullptr, 1e4).reason(), "");
  EXPECT_EQ(Judge(large, {.skips_last_output = true}, nullptr, 1e4).kind(),
            v1::Failure::WRONG_RESULT);
  const auto spoil_one = [](const Buffers& b) {
    Store(b.tensors[kOut], 12345, Scalar::kF16, {100});
  };
  EXPECT_THAT(Judge(large, {}, spoil_one, 1e4).reason(), HasSubstr("1 of 21000"));
}

TEST(Verifier, AlignsPointersNoBetterThanPromised) {
  Judge("m=4 n=4 k=4 alignment=16", {}, [](const Buffers& buffers) {
    EXPECT_EQ(reinterpret_cast<uintptr_t>(buffers.tensors[kLhs]) % 32, 16);
  });
}

TEST(Verifier, GivesALargeWorkspaceBackWhenASmallOneWillDo) {
  HostDevice device(1 << 30);
  const auto verifier = Must(Verifier::Create(ProblemOf("m=4 n=4 k=4"), device));
  Must(verifier->ForTiming(900 << 20));
  EXPECT_FALSE(device.Allocate(900 << 20).ok());
  Must(verifier->ForTiming(1024));
  EXPECT_TRUE(device.Allocate(900 << 20).ok());
}

TEST(Verifier, ReportsMemoryThatRunsOut) {
  HostDevice small(1 << 20);
  EXPECT_TRUE(
      Fails(Verifier::Create(ProblemOf("m=1024 n=1024 k=1024"), small), Code::kResourceExhausted));
}

}  // namespace
}  // namespace autotune::verify
