#include "autotune/cublaslt/planner.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "autotune/base/status.h"
#include "autotune/cublaslt/algorithm.h"
#include "autotune/cublaslt/capabilities.h"
#include "autotune/cublaslt/explorer.h"
#include "autotune/cublaslt/listing.h"
#include "autotune/cublaslt/plain_cublas.h"
#include "autotune/problem/data_type.h"

namespace autotune::cublaslt {
namespace {

// A Launcher holds what the plans of one problem share.
struct Launcher {
  Context context;
  Descriptors descriptors;
  Buffers bound;
};

class LtPlan : public Plan {
 public:
  LtPlan(std::shared_ptr<Launcher> launcher, const ReadyAlgo& ready)
      : launcher_(std::move(launcher)), ready_(ready) {}

  uint64_t WorkspaceBytes() const override { return ready_.workspace_bytes; }

  absl::Status Launch(const Buffers& buffers) override {
    auto& [context, descriptors, bound] = *launcher_;
    if (buffers.tensors != bound.tensors) {
      RETURN_IF_ERROR(descriptors.Bind(buffers));
      bound = buffers;
    }
    return descriptors.Launch(context.handle, ready_.algo, buffers, context.stream);
  }

 private:
  std::shared_ptr<Launcher> launcher_;
  ReadyAlgo ready_;
};

class CublasPlan : public Plan {
 public:
  explicit CublasPlan(std::shared_ptr<Launcher> launcher) : launcher_(std::move(launcher)) {}

  // cuBLAS makes do with whatever workspace it is given.
  uint64_t WorkspaceBytes() const override { return 0; }

  absl::Status Launch(const Buffers& buffers) override {
    return LaunchWithCublas(launcher_->descriptors, buffers, launcher_->context.stream);
  }

 private:
  std::shared_ptr<Launcher> launcher_;
};

class LtPlanner : public Planner {
 public:
  explicit LtPlanner(Launcher launcher)
      : launcher_(std::make_shared<Launcher>(std::move(launcher))) {}

  absl::StatusOr<bool> List(const ListOptions& options, const CandidateSink& sink) override {
    return ListCandidates(launcher_->descriptors, launcher_->context, options, sink);
  }

  int64_t StrictestAlignmentBytes() override {
    cublasLtHandle_t handle = launcher_->context.handle;
    const Types types = launcher_->descriptors.types();
    int64_t bytes = 0;
    for (const int id : AlgorithmIds(handle, types).value_or(std::vector<int>())) {
      const absl::StatusOr<Capabilities> caps = CapabilitiesOf(handle, types, id);
      if (caps.ok()) bytes = std::max<int64_t>(bytes, caps->alignment_bytes);
    }
    // Biases and auxiliary outputs have needs of their own, of up to 16 bytes.
    return bytes == 0 ? 0 : std::max<int64_t>(bytes, 16);
  }

  absl::StatusOr<std::string> Facts() override {
    return CapabilitiesJson(launcher_->context.handle, launcher_->descriptors.types());
  }

  absl::StatusOr<std::unique_ptr<Plan>> Build(const v1::AlgorithmProto& algorithm) override {
    launcher_->context.enter_thread();
    if (algorithm.algo_id() == kPlainCublasId) return std::make_unique<CublasPlan>(launcher_);
    std::vector<v1::AlgorithmProto> picks = {algorithm};
    if (algorithm.algo_id() == kPlainCublasLtId) {
      const Explorer explorer(launcher_->descriptors, launcher_->context);
      ASSIGN_OR_RETURN(picks, explorer.Suggest({algorithm.workspace_size().value()}));
      if (picks.empty()) return CannotRun("cuBLASLt suggests nothing");
    }
    ASSIGN_OR_RETURN(const ReadyAlgo ready,
                     MakeAlgo(launcher_->context.handle, launcher_->descriptors, picks[0]));
    return std::make_unique<LtPlan>(launcher_, ready);
  }

 private:
  std::shared_ptr<Launcher> launcher_;
};

// Applies the manual's fp8 rule for Ada and Hopper. A sweep would take seconds to find nothing.
bool IsFp8ThatIsNotTn(const v1::Matmul& matmul, int compute_capability) {
  const bool column_major = matmul.a().order() == v1::Matmul::COLUMN_MAJOR &&
                            matmul.b().order() == v1::Matmul::COLUMN_MAJOR;
  return IsFp8(matmul.a().type()) && compute_capability <= 90 && column_major &&
         (!matmul.a().transpose() || matmul.b().transpose());
}

}  // namespace

absl::StatusOr<std::unique_ptr<Planner>> OpenPlanner(const v1::Matmul& matmul, Context context) {
  if (IsFp8ThatIsNotTn(matmul, context.compute_capability)) {
    return CannotRun(
        "in fp8, both operands must be stored along k; in the row-major form, that is with B "
        "transposed (trans_b=1) and A not");
  }
  ASSIGN_OR_RETURN(Descriptors descriptors, Descriptors::Create(matmul));
  RETURN_IF_ERROR(descriptors.BindPlaceholders());
  return std::make_unique<LtPlanner>(Launcher{std::move(context), std::move(descriptors)});
}

}  // namespace autotune::cublaslt
