#include "autotune/problem/device.h"

#include "tests/support/testing.h"

namespace autotune {
namespace {

v1::Device H100() {
  return Proto<v1::Device>(R"(name: "NVIDIA H100 80GB HBM3" compute_capability: 90 core_count: 132
                              l2_bytes: 52428800 memory_bytes: 84942979072 core_clock_khz: 1980000)");
}

TEST(Device, ModelIgnoresWhatVariesWithinAFleet) {
  v1::Device other = H100();
  other.set_core_clock_khz(1755000);
  other.set_driver_version(12080);
  other.set_memory_bytes(other.memory_bytes() + (80 << 20));
  EXPECT_EQ(ModelOf(other), "NVIDIA H100 80GB HBM3, sm_90, 132 SMs, 51200 KiB L2, 79 GiB");
  other.set_core_count(114);
  EXPECT_NE(ModelOf(other), ModelOf(H100()));
}

TEST(Device, IsNamedByWholeWords) {
  EXPECT_TRUE(NamesModel("h100", ModelOf(H100())));
  EXPECT_TRUE(NamesModel(ModelOf(H100()), ModelOf(H100())));
  EXPECT_FALSE(NamesModel("h10", ModelOf(H100())));
}

TEST(Device, RefusesWhatCannotFit) {
  EXPECT_TRUE(CheckFits(ProblemOf("m=65536 n=65536 k=65536"), H100()).ok());
  EXPECT_TRUE(Fails(CheckFits(ProblemOf("m=200000 n=200000 k=8"), H100()), Code::kResourceExhausted,
                    "too big"));
}

}  // namespace
}  // namespace autotune
