// Preloaded behind autotuned's library, in place of the launches and of cuBLASLt's heuristic, so
// that preload_bench times nothing but what lies in front of them.
#include <dlfcn.h>

#include <array>
#include <cstddef>
#include <cstring>

extern "C" {
int cublasGemmEx() { return 0; }
int cublasLtMatmul() { return 0; }
int cudnnBackendExecute() { return 0; }

// The benchmark asks about one matmul, for one suggestion.
int cublasLtMatmulAlgoGetHeuristic(void* handle, void* operation, void* a, void* b, void* c,
                                   void* d, void* preference, int most, void* result, int* count) {
  static std::array<std::max_align_t, 6> first;
  static const int kStatus = reinterpret_cast<decltype(&cublasLtMatmulAlgoGetHeuristic)>(dlsym(
      RTLD_NEXT, __func__))(handle, operation, a, b, c, d, preference, most, first.data(), count);
  // The size of a cublasLtMatmulHeuristicResult_t.
  std::memcpy(result, first.data(), 96);
  *count = 1;
  return kStatus;
}
}
