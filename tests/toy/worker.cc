// The toy libraries' worker. Each has two algorithms, and the second claims to be twice as fast.
// In "plain" it drops a term.
#include "autotune/problem/algorithm.h"
#include "autotune/problem/device.h"
#include "autotune/verify/host_device.h"
#include "autotune/worker/serve.h"
#include "tests/toy/toy.h"

namespace autotune::toy {
namespace {

struct DotPlan : Plan {
  DotPlan(int own_terms, double own_time_us) : terms(own_terms), time_us(own_time_us) {}

  uint64_t WorkspaceBytes() const override { return 0; }

  absl::Status Launch(const Buffers& buffers) override {
    float sum = 0;
    for (int i = 0; i < terms; ++i) {
      sum += static_cast<float*>(buffers.tensors[kLhs])[i] *
             static_cast<float*>(buffers.tensors[kRhs])[i];
    }
    *static_cast<float*>(buffers.tensors[kOut]) = sum;
    return absl::OkStatus();
  }

  int terms;
  double time_us;
};

class DotPlanner : public Planner {
 public:
  DotPlanner(int length, std::string library) : length_(length), library_(std::move(library)) {}

  absl::StatusOr<bool> List(const ListOptions& /*options*/, const CandidateSink& sink) override {
    std::vector<v1::Candidate> candidates(2);
    for (int id = 0; id < 2; ++id) {
      *candidates[id].mutable_algorithm() = MakeAlgorithm(id, {}, 0);
      candidates[id].set_description(absl::StrCat(library_, " ", id));
      candidates[id].set_heuristic_rank(id);
    }
    sink(std::move(candidates));
    return true;
  }

  absl::StatusOr<std::unique_ptr<Plan>> Build(const v1::AlgorithmProto& algorithm) override {
    const bool second = algorithm.algo_id() == 1;
    return std::make_unique<DotPlan>(second && library_ == "plain" ? length_ - 1 : length_,
                                     second ? 5 : 10);
  }

 private:
  int length_;
  std::string library_;
};

class ToyBackend : public Backend, SerialTimer {
 public:
  absl::StatusOr<v1::Device> Describe() override {
    v1::Device device;
    device.set_name("Toy");
    device.set_memory_bytes(kMemoryBytes);
    AddLibrary(device, "fancy", 2, 0, 0);
    AddLibrary(device, "plain", 1, 0, 0);
    return device;
  }

  absl::StatusOr<Hardware> Acquire() override { return Hardware{&device_, this}; }

  absl::StatusOr<std::unique_ptr<Planner>> Open(const Problem& problem,
                                                const std::string& library) override {
    return std::make_unique<DotPlanner>(Dot::Length(problem.proto()), library);
  }

 private:
  static constexpr int64_t kMemoryBytes = 1 << 30;

  absl::StatusOr<Timing> TimeOne(Plan& plan, const Buffers& /*buffers*/,
                                 const Conditions& /*conditions*/, int runs,
                                 double /*expected_us*/) override {
    return Timing{std::vector<double>(runs, dynamic_cast<DotPlan&>(plan).time_us)};
  }

  absl::StatusOr<v1::Vitals> Inspect() override { return v1::Vitals(); }

  verify::HostDevice device_{kMemoryBytes};
};

}  // namespace
}  // namespace autotune::toy

int main() {
  autotune::toy::AddRows();
  autotune::Serve(std::make_unique<autotune::toy::ToyBackend>);
}
