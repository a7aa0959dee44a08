#include "client/preload/tally.h"

#include <sys/wait.h>
#include <unistd.h>

#include <thread>

#include "tests/support/testing.h"

namespace autotune::preload {
namespace {

TEST(Tally, CountsFromThreadsAndFromAProcessThatIsKilledAddUp) {
  const TempFolder folder;
  const Tally& tally = *Tally::Create(folder / "tally");
  const auto count = [&] {
    Tally& own = *Tally::Open(folder / "tally");
    for (int64_t i = 0; i < 10'000; ++i) ++own.rows.at(i % 2).by_library;
  };
  const pid_t child = fork();
  if (child == 0) {
    count();
    raise(SIGKILL);
  }
  std::thread other(count);
  count();
  other.join();
  waitpid(child, nullptr, 0);
  EXPECT_EQ(tally.rows[1].by_library, 15'000);
}

TEST(Tally, AFileOfAnotherSizeIsNotMapped) {
  const TempFolder folder;
  Tally::Create(folder / "tally");
  std::filesystem::resize_file(folder / "tally", 4096);
  EXPECT_EQ(Tally::Open(folder / "tally"), nullptr);
}

}  // namespace
}  // namespace autotune::preload
