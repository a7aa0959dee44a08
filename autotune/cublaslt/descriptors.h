// Turns a matmul into cuBLASLt's descriptors, and converts cuBLASLt's statuses. Descriptors owns
// what it creates, and its const calls are thread-safe.
#ifndef AUTOTUNE_CUBLASLT_DESCRIPTORS_H_
#define AUTOTUNE_CUBLASLT_DESCRIPTORS_H_

#include <cublasLt.h>

#include <array>
#include <cstdint>
#include <memory>
#include <type_traits>

#include "absl/status/statusor.h"
#include "autotune/v1/problem.pb.h"
#include "autotuned/buffers.h"

namespace autotune::cublaslt {

// Converts a status. NOT_SUPPORTED and ARCH_MISMATCH become UNIMPLEMENTED, a failed allocation
// becomes RESOURCE_EXHAUSTED, and any other error becomes INTERNAL.
absl::Status Check(cublasStatus_t status, const char* call);

template <auto Destroy>
struct Destroyer {
  template <typename T>
  void operator()(T* raw) const {
    Destroy(raw);
  }
};
template <typename Pointer, auto Destroy>
using Owned = std::unique_ptr<std::remove_pointer_t<Pointer>, Destroyer<Destroy>>;
using Handle = Owned<cublasLtHandle_t, cublasLtDestroy>;
using Preference = Owned<cublasLtMatmulPreference_t, cublasLtMatmulPreferenceDestroy>;

// Creates a handle for the current GPU.
absl::StatusOr<Handle> CreateHandle();

// Types holds the arguments that AlgoGetIds and AlgoInit share.
struct Types {
  cublasComputeType_t compute;
  cudaDataType_t scale, a, b, c, d;
};

// Points to alpha (1) and beta (1 or 0), in host or device memory as the matmul requires.
class Scalars {
 public:
  Scalars(const v1::Matmul& matmul, const Buffers& buffers);

  const void* alpha() const { return on_device_ != nullptr ? on_device_ : one_.data(); }
  const void* beta() const { return accumulate_ ? alpha() : zero_.data(); }

 private:
  alignas(16) std::array<uint8_t, 16> one_{};
  alignas(16) std::array<uint8_t, 16> zero_{};
  const void* on_device_;
  bool accumulate_;
};

class Descriptors {
 public:
  // `matmul` must be canonical. The result is what XLA asks the heuristic with: no bias or
  // auxiliary pointer, and placeholders for the fp8 scales.
  static absl::StatusOr<Descriptors> Create(const v1::Matmul& matmul);

  // Sets the pointers that travel inside the descriptor: bias, auxiliary output and scales.
  absl::Status Bind(const Buffers& buffers);
  // Binds addresses that are never read, aligned exactly as the problem promises.
  absl::Status BindPlaceholders();

  // Queues one run with alpha 1, and beta 0 or 1. Bind must have been called.
  absl::Status Launch(cublasLtHandle_t handle, const cublasLtMatmulAlgo_t& algo,
                      const Buffers& buffers, cudaStream_t stream) const;

  absl::StatusOr<Preference> MakePreference(
      uint64_t workspace_limit, cublasLtMatmulSearch_t mode,
      uint32_t reduction_mask = CUBLASLT_REDUCTION_SCHEME_MASK) const;

  const v1::Matmul& matmul() const { return matmul_; }
  const Types& types() const { return types_; }
  cublasLtMatmulDesc_t operation() const { return operation_.get(); }
  cublasLtMatrixLayout_t a() const { return layouts_[0].get(); }
  cublasLtMatrixLayout_t b() const { return layouts_[1].get(); }
  cublasLtMatrixLayout_t c() const { return layouts_[2].get(); }
  cublasLtMatrixLayout_t d() const { return layouts_[3].get(); }

 private:
  explicit Descriptors(const v1::Matmul& matmul);
  template <typename T>
  absl::Status Set(cublasLtMatmulDescAttributes_t attribute, T value);
  absl::Status MakeOperation();
  absl::Status BindScales(const Buffers& buffers);

  v1::Matmul matmul_;
  Types types_;
  bool c_is_like_d_;
  Owned<cublasLtMatmulDesc_t, cublasLtMatmulDescDestroy> operation_;
  std::array<Owned<cublasLtMatrixLayout_t, cublasLtMatrixLayoutDestroy>, 4> layouts_;
};

}  // namespace autotune::cublaslt

#endif  // AUTOTUNE_CUBLASLT_DESCRIPTORS_H_
