#include "autotune/frameworks/xla/device.h"

#include "absl/strings/str_replace.h"
#include "tests/support/testing.h"

namespace autotune::xla {
namespace {

constexpr const char* kH100 =
    "CUDA: 9.0, Cores: 132, GPU clock: 1.98 GHz, Memory bandwidth: 3352 GB/s, L2 cache: 50 MB, DNN "
    "version: 9.10.2";

v1::DeviceStatus Hopper(const std::string& name, int memory_khz) {
  auto model = Proto<v1::DeviceStatus>(
      "device { compute_capability: 90 core_count: 132 l2_bytes: 52428800 core_clock_khz: 1980000 "
      "memory_bus_bits: 5120 }");
  model.set_model(name);
  model.mutable_device()->set_memory_clock_khz(memory_khz);
  return model;
}

TEST(XlaDevice, TheStringIsXlasOwn) {
  EXPECT_EQ(DeviceString(Hopper("H100", 2'619'000).device(), "9.10.2"), kH100);
  EXPECT_EQ(CudnnVersionIn(kH100), "9.10.2");
}

TEST(XlaDevice, BandwidthTellsModelsApartAndTheClockDoesNot) {
  const std::string slower = absl::StrReplaceAll(kH100, {{"1.98", "1.755"}});
  EXPECT_EQ(
      Must(MatchDevice(slower, {Hopper("H200", 3'750'000), Hopper("H100", 2'619'000)})).model(),
      "H100");
}

TEST(XlaDevice, AMismatchSaysWhatDiffers) {
  EXPECT_TRUE(
      Fails(MatchDevice(absl::StrReplaceAll(kH100, {{"132", "114"}}), {Hopper("H100", 2'619'000)}),
            Code::kNotFound, "cores 114, not 132"));
}

}  // namespace
}  // namespace autotune::xla
