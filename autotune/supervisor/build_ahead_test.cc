#include "autotune/supervisor/build_ahead.h"

#include "autotune/problem/algorithm.h"
#include "tests/support/testing.h"

namespace autotune {
namespace {

TEST(BuildAhead, AWorkerThatStartsDuringTheRaceIsAskedForTheContendersAlone) {
  BuildAhead ahead;
  const auto key = [](int id) { return AlgorithmKey(MakeAlgorithm(id, {}, 0)); };
  for (int id = 0; id < 3; ++id) ahead.Add(MakeAlgorithm(id, {}, 0));
  EXPECT_EQ(ahead.NextRequest(1, false).prepare().algorithms_size(), 3);
  ahead.Use(key(0));
  ahead.Drop(key(0));
  ahead.Use(key(1));
  ahead.Restart();
  EXPECT_FALSE(ahead.building());
  const wire::Request request = ahead.NextRequest(1, true);
  ASSERT_EQ(request.prepare().algorithms_size(), 1);
  EXPECT_EQ(request.prepare().algorithms(0).algo_id(), 1);
  EXPECT_TRUE(ahead.building());
}

}  // namespace
}  // namespace autotune
