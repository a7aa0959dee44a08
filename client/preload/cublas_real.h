// Holds the real cuBLAS and cuBLASLt functions of one major version, for the preloaded library's
// own use. A process may have both 12 and 13.
#ifndef AUTOTUNE_CLIENT_PRELOAD_CUBLAS_REAL_H_
#define AUTOTUNE_CLIENT_PRELOAD_CUBLAS_REAL_H_

#include <cublasLt.h>
#include <cublas_v2.h>

#include <string>

#include "client/preload/loader.h"

// Declares a member that points to the real function `name`, or is null if that is not found.
// NOLINTBEGIN(bugprone-macro-parentheses): `member` is a name that is being declared.
#define AUTOTUNED_MEMBER(member, name) \
  decltype(&(name)) member = reinterpret_cast<decltype(&(name))>(RealFunction(#name, soname))
// NOLINTEND(bugprone-macro-parentheses)

namespace autotune::preload {

struct Lt {
  int major;
  const char* soname;
  AUTOTUNED_MEMBER(version, cublasLtGetVersion);
  AUTOTUNED_MEMBER(matmul, cublasLtMatmul);
  AUTOTUNED_MEMBER(heuristic, cublasLtMatmulAlgoGetHeuristic);
  AUTOTUNED_MEMBER(get_preference, cublasLtMatmulPreferenceGetAttribute);
  AUTOTUNED_MEMBER(init_operation, cublasLtMatmulDescInit_internal);
  AUTOTUNED_MEMBER(get_operation, cublasLtMatmulDescGetAttribute);
  AUTOTUNED_MEMBER(set_operation, cublasLtMatmulDescSetAttribute);
  AUTOTUNED_MEMBER(init_layout, cublasLtMatrixLayoutInit_internal);
  AUTOTUNED_MEMBER(get_layout, cublasLtMatrixLayoutGetAttribute);
  AUTOTUNED_MEMBER(set_layout, cublasLtMatrixLayoutSetAttribute);
  AUTOTUNED_MEMBER(init_algorithm, cublasLtMatmulAlgoInit);
  AUTOTUNED_MEMBER(set_knob, cublasLtMatmulAlgoConfigSetAttribute);
  AUTOTUNED_MEMBER(get_capability, cublasLtMatmulAlgoCapGetAttribute);
  AUTOTUNED_MEMBER(check, cublasLtMatmulAlgoCheck);
};

struct Blas {
  const char* soname;
  const Lt& lt;
  AUTOTUNED_MEMBER(get_stream, cublasGetStream_v2);
  AUTOTUNED_MEMBER(get_pointer_mode, cublasGetPointerMode_v2);
  AUTOTUNED_MEMBER(get_math_mode, cublasGetMathMode);
  AUTOTUNED_MEMBER(get_sm_count_target, cublasGetSmCountTarget);
  // This is true if `lt` is the cuBLASLt that this cuBLAS uses itself, and so takes its handles.
  bool shares_handles = lt.matmul != nullptr && get_sm_count_target != nullptr &&
                        FunctionFor(reinterpret_cast<void*>(get_stream), "cublasLtMatmul",
                                    lt.soname) == reinterpret_cast<void*>(lt.matmul);
};

// The first call of LtOf or BlasOf must come after the program has loaded the library.
template <int Major>
const Lt& LtOf() {
  return *Kept<const Lt>(
      [] { return new Lt{Major, Major == 12 ? "libcublasLt.so.12" : "libcublasLt.so.13"}; });
}

template <int Major>
const Blas& BlasOf() {
  return *Kept<const Blas>(
      [] { return new Blas{Major == 12 ? "libcublas.so.12" : "libcublas.so.13", LtOf<Major>()}; });
}

// Returns one attribute of a descriptor, or `otherwise` if this version of the library lacks it.
template <typename T>
T Attribute(auto get, auto descriptor, auto attribute, T otherwise = {}) {
  size_t written = 0;
  // NOLINTNEXTLINE(bugprone-sizeof-expression): some attributes are pointers.
  get(descriptor, attribute, static_cast<void*>(&otherwise), sizeof(otherwise), &written);
  return otherwise;
}

}  // namespace autotune::preload

#endif  // AUTOTUNE_CLIENT_PRELOAD_CUBLAS_REAL_H_
