#include "client/preload/call_counters.h"

#include <sys/wait.h>
#include <unistd.h>

#include <thread>

#include "tests/support/testing.h"

namespace autotune::preload {
namespace {

TEST(CallCounters, CountsFromThreadsAndFromAProcessThatIsKilledAddUp) {
  const TempFolder folder;
  const CallCounters& counters = *CallCounters::Create(folder / "counters");
  const auto count = [&] {
    CallCounters& own = *CallCounters::Open(folder / "counters");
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
  EXPECT_EQ(counters.rows[1].by_library, 15'000);
}

TEST(CallCounters, AFileOfAnotherSizeIsNotMapped) {
  const TempFolder folder;
  CallCounters::Create(folder / "counters");
  std::filesystem::resize_file(folder / "counters", 4096);
  EXPECT_EQ(CallCounters::Open(folder / "counters"), nullptr);
}

}  // namespace
}  // namespace autotune::preload
