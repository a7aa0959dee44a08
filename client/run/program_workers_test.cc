#include "client/run/program_workers.h"

#include <sstream>

#include "absl/strings/str_cat.h"
#include "autotune/supervisor/cuda_files.h"
#include "tests/support/testing.h"

namespace autotune::run {
namespace {

Variables EnvironmentFor(const std::vector<std::string>& loaded, const std::string& library) {
  std::stringstream maps;
  for (const std::string& path : loaded)
    maps << "7f00-7f10 r-xp 00000000 08:01 42    " << path << "\n";
  const wire::OpenDevicesRequest request =
      RequestFor(maps, "ab", library).value_or(wire::OpenDevicesRequest());
  return {request.environment().begin(), request.environment().end()};
}

TEST(ProgramWorkers, TheCalledLibrarysFolderComesFirst) {
  const std::vector<std::string> loaded = {"/usr/lib/libcudnn.so.9.8.0",
                                           "/my env/nvidia/cublas/lib/libcublasLt.so.12"};
  EXPECT_EQ(LibraryFoldersOf(EnvironmentFor(loaded, "cudnn")).at(0), "/usr/lib");
  EXPECT_EQ(LibraryFoldersOf(EnvironmentFor(loaded, "cublaslt")).at(0),
            "/my env/nvidia/cublas/lib");
}

TEST(ProgramWorkers, TheLoadedCublasDecidesTheMajorVersion) {
  EXPECT_THAT(EnvironmentFor({"/both/libcublasLt.so.12.9.1.4"}, "cublaslt"),
              testing::Contains(absl::StrCat(kCudaMajorVariable, 12)));
}

TEST(ProgramWorkers, OfTwoCopiesTheOneThatWasLoadedFirstCounts) {
  const std::vector<std::string> loaded = {"/second/libcublasLt.so.13", "/first/libcublasLt.so.13"};
  EXPECT_EQ(LibraryFoldersOf(EnvironmentFor(loaded, "cublaslt")).at(0), "/first");
}

TEST(ProgramWorkers, AProcessWithoutTheLibrariesGetsNoWorker) {
  EXPECT_THAT(EnvironmentFor({"/usr/lib/libc.so.6"}, ""), testing::IsEmpty());
}

}  // namespace
}  // namespace autotune::run
