#include "autotune/problem/known_bad.h"

#include "autotune/problem/algorithm.h"
#include "autotune/problem/device.h"
#include "tests/support/testing.h"

namespace autotune {
namespace {

v1::Device WithCublas(int compute_capability, int major, int minor) {
  v1::Device device;
  device.set_compute_capability(compute_capability);
  AddLibrary(device, kCublasLt, major, minor, 0);
  return device;
}

TEST(KnownBad, SplitKThatDropsTermsIsScopedByShapeVersionAndDevice) {
  const Problem problem = ProblemOf("m=1 n=8 k=11528 dtype=f16");
  const auto bad = [&](const v1::Device& device, int id, int splits) {
    return KnownBad(problem, device, MakeAlgorithm(id, {{kLtSplitK, splits}}, 0)).has_value();
  };
  EXPECT_TRUE(bad(WithCublas(90, 13, 1), 66, 9));
  EXPECT_FALSE(bad(WithCublas(90, 13, 1), 66, 8));
  EXPECT_FALSE(bad(WithCublas(90, 13, 1), 21, 9));
  EXPECT_FALSE(bad(WithCublas(90, 12, 4), 66, 9));
  EXPECT_FALSE(bad(WithCublas(80, 13, 1), 66, 9));
}

TEST(KnownBad, WideClustersAreBadOnlyUnderPartialMps) {
  const Problem problem = ProblemOf("m=64 n=64 k=64 dtype=f16");
  v1::Device device = WithCublas(90, 13, 1);
  const v1::AlgorithmProto wide = MakeAlgorithm(66, {{kLtClusterShape, 4}}, 0);
  EXPECT_FALSE(KnownBad(problem, device, wide));
  device.set_partial_mps(true);
  EXPECT_THAT(Must(KnownBad(problem, device, wide)), HasSubstr("MPS"));
  EXPECT_FALSE(KnownBad(problem, device, MakeAlgorithm(66, {{kLtClusterShape, 3}}, 0)));
}

TEST(KnownBad, FixedVersionIsSpared) {
  const Problem problem = ProblemOf("m=2 n=8 k=8 dtype=f16 lda=1073741824");
  EXPECT_TRUE(KnownBad(problem, WithCublas(90, 13, 1), MakeAlgorithm(66, {}, 0)));
  EXPECT_FALSE(KnownBad(problem, WithCublas(90, 13, 3), MakeAlgorithm(66, {}, 0)));
}

}  // namespace
}  // namespace autotune
