// A worker for tests. Each argument is one candidate of a matmul, and says how it behaves. Later
// candidates claim to be faster.
#include <unistd.h>

#include <csignal>
#include <string>
#include <vector>

#include "autotune/problem/algorithm.h"
#include "autotune/problem/device.h"
#include "autotune/verify/host_device.h"
#include "autotune/worker/serve.h"
#include "tests/support/naive.h"

namespace autotune {
namespace {

struct Script {
  std::vector<std::string> behaviours;
  v1::Matmul matmul;
  bool faulted = false;
  int64_t launched = 0;
  int timings = 0;
};

class FaultyPlan : public Plan {
 public:
  FaultyPlan(Script& script, int64_t index) : script_(script), index_(index) {}

  uint64_t WorkspaceBytes() const override { return 0; }

  absl::Status Launch(const Buffers& buffers) override {
    const std::string& behaviour = script_.behaviours.at(index_);
    script_.launched = index_;
    if (behaviour == "crash") raise(SIGABRT);
    while (behaviour == "hang") pause();
    script_.faulted |= behaviour == "fault";
    if (script_.faulted || behaviour == "refuse") return absl::InternalError("the launch failed");
    NaiveMatmul(script_.matmul, buffers, {.dropped_terms = behaviour == "wrong" ? 1 : 0});
    if (behaviour == "overrun") static_cast<uint8_t*>(buffers.tensors[kOut])[-1] = 0;
    return absl::OkStatus();
  }

 private:
  Script& script_;
  int64_t index_;
};

class FaultyPlanner : public Planner {
 public:
  explicit FaultyPlanner(Script& script) : script_(script) {}

  absl::StatusOr<bool> List(const ListOptions& /*options*/, const CandidateSink& sink) override {
    for (int i = 0; i < std::ssize(script_.behaviours); ++i) {
      if (script_.behaviours[i] == "unlistable") raise(SIGABRT);
      v1::Candidate candidate;
      *candidate.mutable_algorithm() =
          MakeAlgorithm(i, {}, script_.behaviours[i] == "greedy" ? int64_t{1} << 40 : 0);
      candidate.set_runtime_compiled(script_.behaviours[i].starts_with("compiles"));
      if (!candidate.runtime_compiled()) candidate.set_heuristic_rank(i);
      sink({candidate});
    }
    return true;
  }

  absl::StatusOr<std::unique_ptr<Plan>> Build(const v1::AlgorithmProto& algorithm) override {
    const std::string& behaviour = script_.behaviours.at(algorithm.algo_id());
    if (behaviour.starts_with("compiles")) absl::SleepFor(absl::Milliseconds(50));
    if (behaviour == "compiles-and-crashes") raise(SIGABRT);
    while (behaviour == "compiles-for-ever") pause();
    if (behaviour == "compiles-aside" && gettid() == getpid()) {
      return absl::InternalError("built by the thread that measures");
    }
    return std::make_unique<FaultyPlan>(script_, algorithm.algo_id());
  }

 private:
  Script& script_;
};

class FaultyBackend : public Backend, SerialTimer, verify::HostDevice {
 public:
  explicit FaultyBackend(std::vector<std::string> behaviours)
      : HostDevice(1 << 30), script_{std::move(behaviours)} {}

  absl::StatusOr<v1::Device> Describe() override {
    v1::Device device;
    device.set_name("Faulty");
    device.set_memory_bytes(1 << 30);
    AddLibrary(device, kOneDnn, 0, 0, 0);
    return device;
  }
  absl::StatusOr<Hardware> Acquire() override { return Hardware{this, this}; }
  absl::StatusOr<std::unique_ptr<Planner>> Open(const Problem& problem,
                                                const std::string& /*library*/) override {
    script_.matmul = problem.matmul();
    return std::make_unique<FaultyPlanner>(script_);
  }

 private:
  absl::Status Wait() override {
    return script_.faulted ? absl::DataLossError("illegal address") : absl::OkStatus();
  }

  absl::StatusOr<Timing> TimeOne(Plan& plan, const Buffers& buffers,
                                 const Conditions& /*conditions*/, int runs,
                                 double /*expected_us*/) override {
    if (const absl::Status status = plan.Launch(buffers); !status.ok()) return status;
    const std::string& behaviour = script_.behaviours.at(script_.launched);
    const bool noisy =
        behaviour == "always-busy" || (behaviour == "busy-at-first" && ++script_.timings <= 2);
    return Timing{
        std::vector<double>(runs, noisy ? 900 : 100 - 10 * static_cast<double>(script_.launched)),
        noisy};
  }

  absl::StatusOr<v1::Vitals> Inspect() override {
    v1::Vitals vitals;
    vitals.set_busy(script_.behaviours.at(script_.launched) == "always-busy");
    return vitals;
  }

  Script script_;
};

}  // namespace
}  // namespace autotune

int main(int argc, char** argv) {
  autotune::Serve([&] {
    return std::make_unique<autotune::FaultyBackend>(
        std::vector<std::string>(argv + 1, argv + argc));
  });
}
