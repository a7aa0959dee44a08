#include "autotune/cublaslt/plain_cublas.h"

#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <limits>

#include "autotune/base/status.h"

namespace autotune::cublaslt {
namespace {

// The header overloads both names.
using Gemm = cublasStatus_t(cublasHandle_t, cublasOperation_t, cublasOperation_t, int, int, int,
                            const void*, const void*, cudaDataType, int, const void*, cudaDataType,
                            int, const void*, void*, cudaDataType, int, cublasComputeType_t,
                            cublasGemmAlgo_t);
// NOLINTBEGIN(google-runtime-int): the header's types.
using BatchedGemm = cublasStatus_t(cublasHandle_t, cublasOperation_t, cublasOperation_t, int, int,
                                   int, const void*, const void*, cudaDataType, int, long long,
                                   const void*, cudaDataType, int, long long, const void*, void*,
                                   cudaDataType, int, long long, int, cublasComputeType_t,
                                   cublasGemmAlgo_t);
// NOLINTEND(google-runtime-int)

struct Cublas {
  cublasHandle_t handle = nullptr;
  decltype(&cublasSetStream_v2) set_stream = nullptr;
  decltype(&cublasSetWorkspace_v2) set_workspace = nullptr;
  decltype(&cublasSetPointerMode_v2) set_pointer_mode = nullptr;
  Gemm* gemm = nullptr;
  BatchedGemm* batched_gemm = nullptr;
};

template <typename Function>
absl::Status FindFunction(const char* name, Function*& function) {
  function = reinterpret_cast<Function*>(dlsym(RTLD_DEFAULT, name));
  return function != nullptr ? absl::OkStatus() : CannotRun("cuBLAS has no ", name);
}

absl::StatusOr<Cublas> LoadCublas() {
  Dl_info lt{};
  dladdr(reinterpret_cast<void*>(&cublasLtGetVersion), &lt);
  const std::string path = std::filesystem::path(lt.dli_fname)
                               .replace_filename(absl::StrCat("libcublas.so.", CUBLAS_VER_MAJOR));
  if (dlopen(path.c_str(), RTLD_LAZY | RTLD_GLOBAL) == nullptr) return CannotRun(dlerror());
  Cublas cublas;
  decltype(&cublasCreate_v2) create = nullptr;
  RETURN_IF_ERROR(FindFunction("cublasCreate_v2", create));
  RETURN_IF_ERROR(FindFunction("cublasSetStream_v2", cublas.set_stream));
  RETURN_IF_ERROR(FindFunction("cublasSetWorkspace_v2", cublas.set_workspace));
  RETURN_IF_ERROR(FindFunction("cublasSetPointerMode_v2", cublas.set_pointer_mode));
  RETURN_IF_ERROR(FindFunction("cublasGemmEx", cublas.gemm));
  RETURN_IF_ERROR(FindFunction("cublasGemmStridedBatchedEx", cublas.batched_gemm));
  RETURN_IF_ERROR(Check(create(&cublas.handle), "cublasCreate"));
  return cublas;
}

}  // namespace

absl::Status LaunchWithCublas(const Descriptors& descriptors, const Buffers& buffers,
                              cudaStream_t stream) {
  // The loaded cuBLAS lasts as long as the process. A failed load (out of memory, say) is retried.
  static Cublas cublas;
  if (cublas.handle == nullptr) {
    ASSIGN_OR_RETURN(cublas, LoadCublas());
  }
  const v1::Matmul& matmul = descriptors.matmul();
  const std::array<int64_t, 7> wide = {matmul.m(),
                                       matmul.n(),
                                       matmul.k(),
                                       matmul.a().leading_dimension(),
                                       matmul.b().leading_dimension(),
                                       matmul.d().leading_dimension(),
                                       matmul.batch()};
  if (std::ranges::max(wide) > std::numeric_limits<int>::max())
    return CannotRun("cuBLAS's sizes are 32 bits");
  std::array<int, 7> sizes{};
  std::ranges::copy(wide, sizes.begin());
  const auto [m, n, k, lda, ldb, ldd, batch] = sizes;
  const auto op = [](const v1::Matmul::Matrix& x) {
    return x.transpose() ? CUBLAS_OP_T : CUBLAS_OP_N;
  };

  // Setting the stream takes the workspace away.
  RETURN_IF_ERROR(Check(cublas.set_stream(cublas.handle, stream), "cublasSetStream"));
  RETURN_IF_ERROR(
      Check(cublas.set_workspace(cublas.handle, buffers.workspace, buffers.workspace_bytes),
            "cublasSetWorkspace"));
  RETURN_IF_ERROR(Check(
      cublas.set_pointer_mode(cublas.handle, matmul.device_scalars() ? CUBLAS_POINTER_MODE_DEVICE
                                                                     : CUBLAS_POINTER_MODE_HOST),
      "cublasSetPointerMode"));
  const Types& types = descriptors.types();
  const Scalars scalars(matmul, buffers);
  const auto& tensors = buffers.tensors;
  if (batch == 1) {
    return Check(
        cublas.gemm(cublas.handle, op(matmul.a()), op(matmul.b()), m, n, k, scalars.alpha(),
                    tensors[kLhs], types.a, lda, tensors[kRhs], types.b, ldb, scalars.beta(),
                    tensors[kOut], types.d, ldd, types.compute, CUBLAS_GEMM_DEFAULT),
        "cublasGemmEx");
  }
  return Check(cublas.batched_gemm(
                   cublas.handle, op(matmul.a()), op(matmul.b()), m, n, k, scalars.alpha(),
                   tensors[kLhs], types.a, lda, matmul.a().batch_stride(), tensors[kRhs], types.b,
                   ldb, matmul.b().batch_stride(), scalars.beta(), tensors[kOut], types.d, ldd,
                   matmul.d().batch_stride(), batch, types.compute, CUBLAS_GEMM_DEFAULT),
               "cublasGemmStridedBatchedEx");
}

}  // namespace autotune::cublaslt
