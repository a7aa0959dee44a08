#include "autotuned/matmul_plan.h"

#include "autotune/cublaslt/algorithm.h"
#include "client/usable.h"

namespace autotune {

struct MatmulPlan::Parts {
  cublasLtHandle_t handle;
  cublaslt::Descriptors descriptors;
  cublaslt::ReadyAlgo ready;
};

v1::Library LoadedCublasLt() { return cublaslt::LoadedLibrary(); }

absl::StatusOr<MatmulPlan> MatmulPlan::Create(cublasLtHandle_t handle, const v1::Problem& problem,
                                              const v1::Answer& answer) {
  ASSIGN_OR_RETURN(const Problem canonical,
                   AnsweredProblem(problem, answer, LoadedCublasLt(), CurrentModel()));
  if (!canonical.is_matmul()) return Invalid("this is no matmul");
  ASSIGN_OR_RETURN(cublaslt::Descriptors descriptors,
                   cublaslt::Descriptors::Create(canonical.matmul()));
  RETURN_IF_ERROR(descriptors.BindPlaceholders());
  ASSIGN_OR_RETURN(const cublaslt::ReadyAlgo ready,
                   cublaslt::MakeAlgo(handle, descriptors, answer.algorithm()));
  return MatmulPlan(std::make_shared<Parts>(Parts{handle, std::move(descriptors), ready}));
}

const cublasLtMatmulAlgo_t& MatmulPlan::algo() const { return parts_->ready.algo; }
uint64_t MatmulPlan::workspace_bytes() const { return parts_->ready.workspace_bytes; }

absl::Status MatmulPlan::Launch(const Buffers& buffers, cudaStream_t stream) {
  if (buffers.workspace_bytes < workspace_bytes())
    return Invalid("the plan needs ", workspace_bytes(), " bytes of workspace");
  RETURN_IF_ERROR(parts_->descriptors.Bind(buffers));
  return parts_->descriptors.Launch(parts_->handle, algo(), buffers, stream);
}

}  // namespace autotune
