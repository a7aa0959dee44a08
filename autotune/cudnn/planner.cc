#include "autotune/cudnn/planner.h"

#include <mutex>
#include <utility>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "autotune/base/mutex.h"
#include "autotune/cudnn/engine.h"
#include "autotune/cudnn/listing.h"
#include "autotune/cudnn/nvrtc.h"
#include "autotune/operations/convolution/convolution.h"

namespace autotune::cudnn {
namespace {

using Handle = std::unique_ptr<cudnnContext, decltype(&cudnnDestroy)>;

// A ThreadGraph is a graph with a handle of its own, since threads may not share a handle.
struct ThreadGraph {
  Handle handle;
  Graph graph;
};

class CudnnPlan : public Plan {
 public:
  CudnnPlan(std::shared_ptr<const ThreadGraph> maker, std::shared_ptr<const ThreadGraph> launcher,
            Descriptor plan, uint64_t workspace_bytes)
      : maker_(std::move(maker)),
        launcher_(std::move(launcher)),
        plan_(std::move(plan)),
        workspace_bytes_(workspace_bytes) {}

  uint64_t WorkspaceBytes() const override { return workspace_bytes_; }

  absl::Status Launch(const Buffers& buffers) override {
    if (launcher_->handle == nullptr) return CannotRun("a described GPU runs nothing");
    if (!pack_ || buffers != bound_) {
      ASSIGN_OR_RETURN(pack_, launcher_->graph.VariantPack(buffers));
      bound_ = buffers;
    }
    return Check(cudnnBackendExecute(launcher_->handle.get(), plan_.get(), pack_->get()),
                 "cudnnBackendExecute");
  }

 private:
  // The maker's handle may be building another plan, so launches use the launcher's.
  std::shared_ptr<const ThreadGraph> maker_;
  std::shared_ptr<const ThreadGraph> launcher_;
  Descriptor plan_;
  uint64_t workspace_bytes_;
  Buffers bound_;
  std::optional<Descriptor> pack_;
};

class CudnnPlanner : public Planner {
 public:
  CudnnPlanner(v1::Convolution conv, Context context)
      : conv_(std::move(conv)), context_(std::move(context)) {}

  absl::StatusOr<bool> List(const ListOptions& options, const CandidateSink& sink) override {
    return ListCandidates(conv_, context_, options, sink);
  }

  absl::StatusOr<std::string> Facts() override {
    ASSIGN_OR_RETURN(const auto properties, DevicePropertiesOf(context_.site));
    if (!properties) return absl::InternalError("cuDNN gave no properties");
    return properties->GetText(CUDNN_ATTR_DEVICEPROP_JSON_REPRESENTATION);
  }

  absl::StatusOr<std::unique_ptr<Plan>> Build(const v1::AlgorithmProto& algorithm) override {
    context_.enter_thread();
    ASSIGN_OR_RETURN(const std::shared_ptr<const ThreadGraph> thread_graph, Borrow());
    const absl::Cleanup give_back = [&] {
      const MutexLock lock(mutex_);
      idle_.push_back(thread_graph);
    };
    ASSIGN_OR_RETURN(Descriptor plan, MakePlan(thread_graph->graph, algorithm));
    ASSIGN_OR_RETURN(const int64_t bytes,
                     plan.Get<int64_t>(CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE));
    std::call_once(launcher_made_, [&] { launcher_ = Borrow(); });
    RETURN_IF_ERROR(launcher_.status());
    return std::make_unique<CudnnPlan>(thread_graph, *launcher_, std::move(plan), bytes);
  }

 private:
  absl::StatusOr<std::shared_ptr<const ThreadGraph>> Borrow() {
    if (const MutexLock lock(mutex_); !idle_.empty()) {
      std::shared_ptr<const ThreadGraph> thread_graph = std::move(idle_.back());
      idle_.pop_back();
      return thread_graph;
    }
    Handle handle(nullptr, cudnnDestroy);
    if (context_.stream) {
      cudnnHandle_t created = nullptr;
      RETURN_IF_ERROR(Check(cudnnCreate(&created), "cudnnCreate"));
      handle.reset(created);
      RETURN_IF_ERROR(Check(cudnnSetStream(created, *context_.stream), "cudnnSetStream"));
    }
    ASSIGN_OR_RETURN(Graph graph,
                     Graph::Create(conv_, handle != nullptr ? Site(handle.get()) : context_.site));
    return std::make_shared<const ThreadGraph>(ThreadGraph{std::move(handle), std::move(graph)});
  }

  const v1::Convolution conv_;
  const Context context_;
  std::once_flag launcher_made_;
  // All plans launch through this graph, which never goes back to `idle_`.
  absl::StatusOr<std::shared_ptr<const ThreadGraph>> launcher_;
  Mutex mutex_;
  std::vector<std::shared_ptr<const ThreadGraph>> idle_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace

absl::StatusOr<std::unique_ptr<Planner>> OpenPlanner(const v1::Convolution& conv, Context context) {
  if (const auto graph = Graph::Create(conv, context.site); !graph.ok()) {
    return absl::IsFailedPrecondition(graph.status()) ? CannotRun(graph.status().message())
                                                      : graph.status();
  }
  KeepNvrtcLoaded();
  return std::make_unique<CudnnPlanner>(conv, std::move(context));
}

absl::Status SelfTest(const Site& site) {
  v1::Convolution conv;
  conv.set_batch(8);
  conv.set_input_channels(32);
  conv.set_output_channels(32);
  conv.add_spatial()->set_size(32);
  conv.mutable_spatial(0)->set_window(3);
  ASSIGN_OR_RETURN(conv, CanonicalConvolution(conv));
  ASSIGN_OR_RETURN(const Graph graph, Graph::Create(conv, site));
  ASSIGN_OR_RETURN(const auto suggestions, Suggestions(graph, CUDNN_HEUR_MODE_A));
  if (!suggestions.empty()) return absl::OkStatus();
  return absl::FailedPreconditionError(
      "cuDNN finds no engine for a plain convolution: it does not support this GPU, or "
      "libcudnn_engines_precompiled or libcudnn_heuristic is missing");
}

}  // namespace autotune::cudnn
