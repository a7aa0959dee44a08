#include "autotuned/cudnn_plan.h"

#include "autotune/cudnn/engine.h"
#include "autotune/described/described.h"
#include "client/usable.h"

namespace autotune {

struct ConvolutionPlan::Parts {
  static absl::StatusOr<ConvolutionPlan> Build(const cudnn::Site& site, const std::string& model,
                                               const v1::Problem& description,
                                               const v1::Answer& answer) {
    ASSIGN_OR_RETURN(const Problem problem,
                     AnsweredProblem(description, answer, LoadedCudnn(), model));
    if (!problem.is_convolution()) return Invalid("this is no convolution");
    ASSIGN_OR_RETURN(cudnn::Graph graph, cudnn::Graph::Create(problem.convolution(), site));
    ASSIGN_OR_RETURN(cudnn::Descriptor plan, cudnn::MakePlan(graph, answer.algorithm()));
    ASSIGN_OR_RETURN(const int64_t bytes,
                     plan.Get<int64_t>(CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE));
    return ConvolutionPlan(std::make_shared<const Parts>(
        Parts{std::move(graph), std::move(plan), static_cast<uint64_t>(bytes)}));
  }

  cudnn::Graph graph;
  cudnn::Descriptor plan;
  uint64_t workspace_bytes;
};

v1::Library LoadedCudnn() { return cudnn::LoadedLibrary(); }

absl::StatusOr<ConvolutionPlan> ConvolutionPlan::Create(cudnnHandle_t handle,
                                                        const v1::Problem& problem,
                                                        const v1::Answer& answer) {
  return Parts::Build(handle, CurrentModel(), problem, answer);
}

absl::StatusOr<ConvolutionPlan> ConvolutionPlan::CreateFor(const std::string& device_json,
                                                           const v1::Problem& problem,
                                                           const v1::Answer& answer) {
  ASSIGN_OR_RETURN(const TargetDescription described, ParseDescription(device_json));
  return Parts::Build(cudnn::DescribedGpu{device_json}, ModelOf(described.device), problem, answer);
}

cudnnBackendDescriptor_t ConvolutionPlan::get() const { return parts_->plan.get(); }
uint64_t ConvolutionPlan::workspace_bytes() const { return parts_->workspace_bytes; }

absl::Status ConvolutionPlan::Launch(const Buffers& buffers) const {
  if (parts_->graph.handle() == nullptr) return CannotRun("a described GPU runs nothing");
  if (buffers.workspace_bytes < workspace_bytes())
    return Invalid("the plan needs ", workspace_bytes(), " bytes of workspace");
  ASSIGN_OR_RETURN(const cudnn::Descriptor pack, parts_->graph.VariantPack(buffers));
  return cudnn::Check(cudnnBackendExecute(parts_->graph.handle(), get(), pack.get()),
                      "cudnnBackendExecute");
}

}  // namespace autotune
