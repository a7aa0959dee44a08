// Times cuDNN's deviceless sweep of the ResNet 3x3 layer on one thread and on two: best of five.
// With cuDNN 9.19 and a described H100, its 3,487 candidates take 4.06 s and 2.11 s on an AMD EPYC
// of family 25.
#include <algorithm>
#include <array>
#include <iostream>
#include <set>
#include <string>

#include "absl/strings/str_format.h"
#include "autotune/base/clock.h"
#include "autotune/base/status.h"
#include "autotune/cuda/gpu_backend.h"
#include "autotune/problem/algorithm.h"
#include "autotune/problem/libraries.h"
#include "client/formats/fields.h"

namespace autotune::bench {
namespace {

struct Sweep {
  double first_s = INFINITY;
  double all_s = INFINITY;
  std::set<std::string> keys;
};

absl::Status SweepAgain(Backend& backend, const Problem& problem, int threads, Sweep& best) {
  const absl::Time start = SteadyNow();
  const auto elapsed_s = [&] { return absl::ToDoubleSeconds(SteadyNow() - start); };
  best.keys.clear();
  ASSIGN_OR_RETURN(const std::unique_ptr<Planner> planner, backend.Open(problem, kCudnn));
  RETURN_IF_ERROR(planner
                      ->List({.threads = threads},
                             [&](const std::vector<v1::Candidate>& candidates) {
                               best.first_s = std::min(best.first_s, elapsed_s());
                               for (const v1::Candidate& c : candidates)
                                 best.keys.insert(AlgorithmKey(c.algorithm()));
                             })
                      .status());
  best.all_s = std::min(best.all_s, elapsed_s());
  return absl::OkStatus();
}

absl::Status Run() {
  ASSIGN_OR_RETURN(const std::unique_ptr<Backend> backend, cuda::MakeDevicelessBackend("h100"));
  const Fields layer = {{"n", "32"}, {"c", "64"}, {"k", "64"},  {"h", "56"},     {"w", "56"},
                        {"r", "3"},  {"s", "3"},  {"pad", "1"}, {"dtype", "f16"}};
  ASSIGN_OR_RETURN(const Problem problem, ProblemFromFields(ProblemKind::kConvolution, layer, {}));
  std::array<Sweep, 2> sweeps;
  for (int run = 0; run < 5; ++run) {
    for (int threads = 1; threads <= 2; ++threads)
      RETURN_IF_ERROR(SweepAgain(*backend, problem, threads, sweeps[threads - 1]));
    if (sweeps[0].keys != sweeps[1].keys)
      return absl::InternalError("the two sweeps list different sets");
  }
  for (int threads = 1; threads <= 2; ++threads) {
    const Sweep& sweep = sweeps[threads - 1];
    absl::PrintF("%d thread(s): %d candidates in %.2f s, the first after %.1f ms (%.2f%%)\n",
                 threads, sweep.keys.size(), sweep.all_s, 1e3 * sweep.first_s,
                 100 * sweep.first_s / sweep.all_s);
  }
  absl::PrintF("two threads are %.2f times as fast as one\n", sweeps[0].all_s / sweeps[1].all_s);
  return absl::OkStatus();
}

}  // namespace
}  // namespace autotune::bench

int main() {
  const absl::Status status = autotune::bench::Run();
  if (!status.ok()) std::cerr << status.message() << "\n";
  return status.ok() ? 0 : 1;
}
