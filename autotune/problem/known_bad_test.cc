#include "autotune/problem/known_bad.h"

#include <string>
#include <tuple>

#include "autotune/problem/algorithm.h"
#include "autotune/problem/device.h"
#include "tests/support/testing.h"

namespace autotune {
namespace {

v1::Device WithCublas(int compute_capability, int major, int minor, int patch = 0) {
  v1::Device device;
  device.set_compute_capability(compute_capability);
  AddLibrary(device, kCublasLt, major, minor, patch);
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

bool BadUnderMps(v1::Device device, const std::string& type, int cluster_shape) {
  device.set_partial_mps(true);
  return KnownBad(ProblemOf("m=64 n=64 k=64 trans_b=1 dtype=" + type), device,
                  MakeAlgorithm(66, {{kLtClusterShape, cluster_shape}}, 0))
      .has_value();
}

TEST(KnownBad, MpsFaultIsScopedByDeviceVersionAndType) {
  constexpr int kTwoByTwo = 6;
  for (const char* type : {"f16", "bf16", "f8e4m3"}) {
    EXPECT_TRUE(BadUnderMps(WithCublas(90, 13, 1), type, kTwoByTwo)) << type;
  }
  EXPECT_FALSE(BadUnderMps(WithCublas(90, 13, 1), "f32", kTwoByTwo));
  EXPECT_FALSE(BadUnderMps(WithCublas(90, 13, 1), "s8", kTwoByTwo));
  EXPECT_FALSE(BadUnderMps(WithCublas(100, 13, 1), "f16", kTwoByTwo));
  EXPECT_TRUE(BadUnderMps(WithCublas(90, 12, 6, 3), "f16", kTwoByTwo));
  EXPECT_FALSE(BadUnderMps(WithCublas(90, 12, 6, 2), "f16", kTwoByTwo));
}

TEST(KnownBad, MpsFaultSparesOnlyClustersOfUpToThreeBlocks) {
  // 1x1, 2x1, 1x2, 3x1 and 1x3.
  for (const int shape : {2, 3, 5, 17, 32}) {
    EXPECT_FALSE(BadUnderMps(WithCublas(90, 13, 1), "f16", shape)) << shape;
  }
  // Auto, 4x1, 2x2, 1x4, 5x1 and 2x3.
  for (const int shape : {0, 4, 6, 8, 18, 33}) {
    EXPECT_TRUE(BadUnderMps(WithCublas(90, 13, 1), "f16", shape)) << shape;
  }
}

TEST(KnownBad, FixedVersionIsSpared) {
  const Problem problem = ProblemOf("m=2 n=8 k=8 dtype=f16 lda=1073741824");
  EXPECT_TRUE(KnownBad(problem, WithCublas(90, 13, 1), MakeAlgorithm(66, {}, 0)));
  EXPECT_FALSE(KnownBad(problem, WithCublas(90, 13, 3), MakeAlgorithm(66, {}, 0)));
}

v1::Device WithCudnn(int compute_capability, int minor, int patch = 0) {
  v1::Device device;
  device.set_compute_capability(compute_capability);
  AddLibrary(device, kCudnn, 9, minor, patch);
  return device;
}

bool BadEngine(const v1::Device& device, int engine, const std::string& changes = "") {
  return KnownBad(ProblemOf("n=1 c=16 k=16 h=8 w=8 r=3 s=3 dtype=bf16 " + changes), device,
                  MakeAlgorithm(engine, {}, 0))
      .has_value();
}

TEST(KnownBad, ForwardEngine23IsBadIn3dUntilFixed) {
  const std::string volume = "d=8 t=1";
  EXPECT_TRUE(BadEngine(WithCudnn(90, 8), 23, volume));
  EXPECT_TRUE(BadEngine(WithCudnn(80, 14), 23, volume + " dtype=f32 tf32=1"));
  EXPECT_FALSE(BadEngine(WithCudnn(90, 7, 1), 23, volume));
  EXPECT_FALSE(BadEngine(WithCudnn(90, 15), 23, volume));
  EXPECT_FALSE(BadEngine(WithCudnn(90, 8), 23));
  EXPECT_FALSE(BadEngine(WithCudnn(90, 8), 28, volume));
  EXPECT_FALSE(BadEngine(WithCudnn(90, 8), 23, volume + " activation=relu"));
}

TEST(KnownBad, BackwardInputEngine23IsBadIn3dInEveryVersion) {
  EXPECT_TRUE(BadEngine(WithCudnn(90, 8), 23, "d=8 t=3 direction=dgrad"));
  EXPECT_TRUE(BadEngine(WithCudnn(90, 24), 23, "d=8 t=3 direction=dgrad"));
  EXPECT_FALSE(BadEngine(WithCudnn(90, 24), 23, "direction=dgrad"));
  EXPECT_FALSE(BadEngine(WithCudnn(90, 8), 23, "d=8 t=3 direction=wgrad"));
}

TEST(KnownBad, ForwardEngine5IsBadOnOneDeviceAndRelease) {
  EXPECT_TRUE(BadEngine(WithCudnn(86, 23, 1), 5));
  EXPECT_FALSE(BadEngine(WithCudnn(80, 23, 1), 5));
  EXPECT_FALSE(BadEngine(WithCudnn(90, 23, 1), 5));
  EXPECT_FALSE(BadEngine(WithCudnn(86, 23, 0), 5));
  EXPECT_FALSE(BadEngine(WithCudnn(86, 24), 5));
  EXPECT_FALSE(BadEngine(WithCudnn(86, 23, 1), 5, "direction=dgrad"));
  EXPECT_FALSE(BadEngine(WithCudnn(86, 23, 1), 5, "activation=relu"));
}

TEST(KnownBad, Sm120HasOneBadEngineInEachDirection) {
  for (const auto& [direction, engine, other] :
       {std::tuple{"", 58, 63}, {"direction=dgrad", 63, 58}, {"direction=wgrad", 63, 58}}) {
    SCOPED_TRACE(direction);
    EXPECT_TRUE(BadEngine(WithCudnn(120, 23), engine, direction));
    EXPECT_FALSE(BadEngine(WithCudnn(120, 23), other, direction));
    EXPECT_FALSE(BadEngine(WithCudnn(120, 22), engine, direction));
    EXPECT_FALSE(BadEngine(WithCudnn(100, 23), engine, direction));
    EXPECT_FALSE(BadEngine(WithCudnn(121, 23), engine, direction));
  }
  EXPECT_FALSE(BadEngine(WithCudnn(120, 23), 58, "activation=relu"));
}

TEST(KnownBad, Sm120FaultHoldsWhicheverCublasTheTunerHas) {
  v1::Device device = WithCudnn(120, 24);
  AddLibrary(device, kCublasLt, 13, 6, 1);
  EXPECT_TRUE(BadEngine(device, 58));
}

TEST(KnownBad, XlaErrataCoverOnlyThePlainForwardGraph) {
  const auto bad = [](const std::string& changes, int64_t tile) {
    return KnownBad(ProblemOf("n=1 c=16 k=16 h=8 r=3 " + changes), WithCudnn(80, 19),
                    MakeAlgorithm(42, {{2, tile}, {4, 3}, {5, 0}, {6, 0}, {7, 0}}, 0))
        .has_value();
  };
  EXPECT_TRUE(bad("", 2));
  EXPECT_FALSE(bad("", 1));
  EXPECT_FALSE(bad("direction=dgrad", 2));
  EXPECT_FALSE(bad("activation=relu", 2));
}

}  // namespace
}  // namespace autotune
