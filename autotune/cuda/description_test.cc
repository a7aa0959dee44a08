#include "autotune/cuda/description.h"

#include <fstream>

#include "autotune/problem/device.h"
#include "tests/support/testing.h"

namespace autotune::cuda {
namespace {

TEST(Description, H100IsBuiltIn) {
  EXPECT_EQ(ModelOf(Must(DescribeTarget("H100")).device),
            "NVIDIA H100 80GB HBM3, sm_90, 132 SMs, 51200 KiB L2, 79 GiB");
}

TEST(Description, AFileMayHaveAByteOrderMark) {
  const TempFolder folder;
  std::ofstream(folder / "gpu.json")
      << "\xEF\xBB\xBF" << Contents(SourcePath("devices/h100_cudnn.json")) << "\r\n";
  EXPECT_EQ(Must(DescribeTarget(folder / "gpu.json")).json, Must(DescribeTarget("h100")).json);
}

TEST(Description, ABadFileNamesTheCause) {
  const TempFolder folder;
  std::ofstream(folder / "gpu.json") << R"({"deviceVer": 900})";
  EXPECT_TRUE(
      Fails(DescribeTarget(folder / "gpu.json"), Code::kInvalidArgument, "multiProcessorCount"));
  EXPECT_TRUE(Fails(DescribeTarget("h200"), Code::kInvalidArgument, "neither h100 nor a file"));
}

}  // namespace
}  // namespace autotune::cuda
