// Prints the host's time for each kind of call, in nanoseconds, as PyTorch makes it. preload.py
// runs this with and without `autotunectl run`.
#include <cublas_v2.h>

#include <algorithm>
#include <chrono>
#include <cstdio>

#include "autotune/base/status.h"
#include "autotune/cublaslt/descriptors.h"
#include "autotune/cudnn/engine.h"
#include "client/formats/fields.h"

namespace autotune {
namespace {

// The least of many rounds, since other work only ever adds to it.
void Time(const char* name, const auto& call) {
  constexpr int kCalls = 2000;
  double least_ns = INFINITY;
  for (int round = 0; round < 50; ++round) {
    const auto start = std::chrono::steady_clock::now();
    for (int i = 0; i < kCalls; ++i) call();
    const std::chrono::duration<double, std::nano> took = std::chrono::steady_clock::now() - start;
    least_ns = std::min(least_ns, took.count() / kCalls);
  }
  std::printf("%s %.0f\n", name, least_ns);
}

absl::Status TimeMatmuls(void* data) {
  constexpr size_t kWorkspaceBytes = 1 << 20;
  const float one = 1;
  const float zero = 0;
  cublasHandle_t handle = nullptr;
  RETURN_IF_ERROR(cublaslt::Check(cublasCreate(&handle), "cublasCreate"));
  Time("cublasGemmEx", [&] {
    cublasSetStream(handle, nullptr);
    cublasSetWorkspace(handle, data, kWorkspaceBytes);
    cublasGemmEx(handle, CUBLAS_OP_T, CUBLAS_OP_N, 768, 8, 768, &one, data, CUDA_R_32F, 768, data,
                 CUDA_R_32F, 768, &zero, data, CUDA_R_32F, 768, CUBLAS_COMPUTE_32F,
                 CUBLAS_GEMM_DEFAULT);
  });

  ASSIGN_OR_RETURN(
      const Problem problem,
      ProblemFromFields(
          ProblemKind::kMatmul,
          {{"m", "8"}, {"n", "768"}, {"k", "768"}, {"trans_b", "1"}, {"epilogue", "bias"}}, {}));
  ASSIGN_OR_RETURN(cublaslt::Descriptors made, cublaslt::Descriptors::Create(problem.matmul()));
  Buffers buffers{.workspace = data, .workspace_bytes = kWorkspaceBytes};
  buffers.tensors.fill(data);
  RETURN_IF_ERROR(made.Bind(buffers));
  ASSIGN_OR_RETURN(const auto preference,
                   made.MakePreference(kWorkspaceBytes, CUBLASLT_SEARCH_BEST_FIT));
  auto* const lt = reinterpret_cast<cublasLtHandle_t>(handle);
  Time("cublasLtMatmul", [&] {
    cublasLtMatmulHeuristicResult_t first{};
    int count = 0;
    cublasLtMatmulAlgoGetHeuristic(lt, made.operation(), made.a(), made.b(), made.c(), made.d(),
                                   preference.get(), 1, &first, &count);
    made.Launch(lt, first.algo, buffers, nullptr).IgnoreError();
  });
  return absl::OkStatus();
}

absl::Status TimeConvolution(void* data) {
  cudnnHandle_t handle = nullptr;
  RETURN_IF_ERROR(cudnn::Check(cudnnCreate(&handle), "cudnnCreate"));
  ASSIGN_OR_RETURN(
      const Problem problem,
      ProblemFromFields(
          ProblemKind::kConvolution,
          {{"n", "2"}, {"c", "256"}, {"k", "128"}, {"h", "2"}, {"r", "1"}, {"dtype", "bf16"}}, {}));
  ASSIGN_OR_RETURN(const cudnn::Graph graph, cudnn::Graph::Create(problem.convolution(), handle));
  cudnn::Descriptor heuristic(CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR);
  RETURN_IF_ERROR(heuristic.Set(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, graph.descriptor())
                      .Set(CUDNN_ATTR_ENGINEHEUR_MODE, CUDNN_HEUR_MODE_A)
                      .Finalize("a heuristic"));
  ASSIGN_OR_RETURN(const auto configs, heuristic.GetParts(CUDNN_ATTR_ENGINEHEUR_RESULTS,
                                                          CUDNN_BACKEND_ENGINECFG_DESCRIPTOR));
  cudnn::Descriptor plan(CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR);
  RETURN_IF_ERROR(plan.Set(CUDNN_ATTR_EXECUTION_PLAN_HANDLE, handle)
                      .Set(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, configs.at(0))
                      .Finalize("a plan"));
  Buffers buffers;
  buffers.tensors.fill(data);
  Time("cudnnBackendExecute", [&] {
    const absl::StatusOr<cudnn::Descriptor> pack = graph.VariantPack(buffers);
    if (pack.ok()) cudnnBackendExecute(handle, plan.get(), pack->get());
  });
  return absl::OkStatus();
}

}  // namespace
}  // namespace autotune

// NOLINTNEXTLINE(bugprone-exception-escape): only a lack of memory throws.
int main() {
  void* data = nullptr;
  cudaMalloc(&data, 4 << 20);
  absl::Status status = autotune::TimeMatmuls(data);
  status.Update(autotune::TimeConvolution(data));
  if (!status.ok()) std::fprintf(stderr, "%s\n", status.ToString().c_str());
  return status.ok() ? 0 : 1;
}
