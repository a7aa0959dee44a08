// For tests only: the cuBLASLt calls that need a device, over a small made-up set of algorithms.
// Descriptors and attributes are the real library's, and the product is a column-major BLAS's.
//
//   id 0: tiles 11 and 15, splits K and swizzles, ignores the cluster and inner shape, any
//   alignment id 1: tile 20, stages 35, options 0 to 2, needs cluster 2x1x1 or 2x2x1, and 16-byte
//   alignment id 2: runs f32 as TF32
#include <cblas.h>
#include <cublasLt.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <map>
#include <vector>

#include "autotune/cublaslt/algorithm.h"

namespace {

using namespace autotune;  // NOLINT(google-build-using-namespace)

template <typename T, typename Descriptor, typename Attribute>
T AttributeOf(cublasStatus_t (*get)(Descriptor, Attribute, void*, size_t, size_t*),
              Descriptor descriptor, Attribute attribute) {
  T value{};
  size_t written = 0;
  // NOLINTNEXTLINE(bugprone-sizeof-expression): some attributes are pointers.
  get(descriptor, attribute, static_cast<void*>(&value), sizeof(value), &written);
  return value;
}

struct Layout {
  explicit Layout(cublasLtMatrixLayout_t layout)
      : rows(Get<int64_t>(layout, CUBLASLT_MATRIX_LAYOUT_ROWS)),
        columns(Get<int64_t>(layout, CUBLASLT_MATRIX_LAYOUT_COLS)),
        ld(Get<int64_t>(layout, CUBLASLT_MATRIX_LAYOUT_LD)),
        batch(Get<int32_t>(layout, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT)),
        stride(Get<int64_t>(layout, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET)) {}

  template <typename T>
  static int Get(cublasLtMatrixLayout_t layout, cublasLtMatrixLayoutAttribute_t attribute) {
    return static_cast<int>(AttributeOf<T>(cublasLtMatrixLayoutGetAttribute, layout, attribute));
  }

  int rows, columns, ld, batch;
  ptrdiff_t stride;
};

// The id has no setter, so its place is found by asking the real getter.
cublasLtMatmulAlgo_t AlgoWith(int id, const Knobs& knobs = {}) {
  for (size_t offset = 0; offset < sizeof(cublasLtMatmulAlgo_t); ++offset) {
    cublasLtMatmulAlgo_t algo{};
    uint8_t& byte = reinterpret_cast<uint8_t*>(&algo)[offset];
    byte = 77;
    if (cublaslt::AlgorithmOf(algo)->algo_id() != 77) continue;
    byte = id;
    cublaslt::SetKnobs({{kLtSplitK, 1}}, algo).IgnoreError();
    cublaslt::SetKnobs(knobs, algo).IgnoreError();
    return algo;
  }
  return {};
}

template <typename T>
cublasStatus_t Reply(const std::vector<T>& values, void* buffer, size_t bytes, size_t* written) {
  *written = values.size() * sizeof(T);
  if (bytes == 0) return CUBLAS_STATUS_SUCCESS;
  if (bytes != *written) return CUBLAS_STATUS_INVALID_VALUE;
  std::memcpy(buffer, values.data(), bytes);
  return CUBLAS_STATUS_SUCCESS;
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name, readability-named-parameter)
cublasStatus_t cublasLtMatmulAlgoGetIds(cublasLtHandle_t, cublasComputeType_t, cudaDataType_t,
                                        cudaDataType_t, cudaDataType_t, cudaDataType_t,
                                        cudaDataType_t, int, int ids[], int* count) {
  for (*count = 0; *count < 3; ++*count) ids[*count] = *count;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmulAlgoInit(cublasLtHandle_t, cublasComputeType_t, cudaDataType_t,
                                      cudaDataType_t, cudaDataType_t, cudaDataType_t,
                                      cudaDataType_t, int id, cublasLtMatmulAlgo_t* algo) {
  *algo = AlgoWith(id);
  return id < 3 ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_NOT_SUPPORTED;
}

cublasStatus_t cublasLtMatmulAlgoCapGetAttribute(const cublasLtMatmulAlgo_t* algo,
                                                 cublasLtMatmulAlgoCapAttributes_t cap,
                                                 void* buffer, size_t bytes, size_t* written) {
  const int64_t id = cublaslt::AlgorithmOf(*algo)->algo_id();
  if (cap == CUBLASLT_ALGO_CAP_NUMERICAL_IMPL_FLAGS) {
    return Reply<uint64_t>({id == 2 ? CUBLASLT_NUMERICAL_IMPL_FLAGS_INPUT_TF32 : 0}, buffer, bytes,
                           written);
  }
  const std::map<int, std::array<std::vector<uint32_t>, 3>> caps = {
      {CUBLASLT_ALGO_CAP_TILE_IDS, {{{11, 15}, {20}, {}}}},
      {CUBLASLT_ALGO_CAP_STAGES_IDS, {{{}, {35}, {}}}},
      {CUBLASLT_ALGO_CAP_CUSTOM_OPTION_MAX, {{{0}, {2}, {0}}}},
      {CUBLASLT_ALGO_CAP_SPLITK_SUPPORT, {{{1}, {0}, {0}}}},
      {CUBLASLT_ALGO_CAP_CTA_SWIZZLING_SUPPORT, {{{1}, {0}, {0}}}},
      {CUBLASLT_ALGO_CAP_REDUCTION_SCHEME_MASK, {{{6}, {0}, {0}}}},
      {CUBLASLT_ALGO_CAP_MIN_ALIGNMENT_B_BYTES, {{{2}, {16}, {2}}}}};
  return Reply(caps.contains(cap) ? caps.at(cap).at(id) : std::vector<uint32_t>{2}, buffer, bytes,
               written);
}

cublasStatus_t cublasLtMatmulAlgoCheck(cublasLtHandle_t, cublasLtMatmulDesc_t,
                                       cublasLtMatrixLayout_t, cublasLtMatrixLayout_t,
                                       cublasLtMatrixLayout_t, cublasLtMatrixLayout_t,
                                       const cublasLtMatmulAlgo_t* algo,
                                       cublasLtMatmulHeuristicResult_t* result) {
  const v1::AlgorithmProto algorithm = *cublaslt::AlgorithmOf(*algo);
  const int64_t cluster = KnobOr(algorithm, kLtClusterShape, 0);
  result->state = CUBLAS_STATUS_SUCCESS;
  result->workspaceSize = 1024 * (KnobOr(algorithm, kLtSplitK, 1) - 1);
  const bool valid =
      algorithm.algo_id() != 1 ||
      ((cluster == CUBLASLT_CLUSTER_SHAPE_2x1x1 || cluster == CUBLASLT_CLUSTER_SHAPE_2x2x1) &&
       KnobOr(algorithm, kLtInnerShape, 0) == 0);
  return valid ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_NOT_SUPPORTED;
}

// A split tile 15 if there is workspace, an entry that failed, and then tile 11.
cublasStatus_t cublasLtMatmulAlgoGetHeuristic(cublasLtHandle_t, cublasLtMatmulDesc_t,
                                              cublasLtMatrixLayout_t, cublasLtMatrixLayout_t,
                                              cublasLtMatrixLayout_t, cublasLtMatrixLayout_t,
                                              cublasLtMatmulPreference_t preference, int,
                                              cublasLtMatmulHeuristicResult_t results[],
                                              int* count) {
  const auto get = cublasLtMatmulPreferenceGetAttribute;
  *count = 0;
  if (AttributeOf<uint32_t>(get, preference, CUBLASLT_MATMUL_PREF_SEARCH_MODE) ==
      CUBLASLT_SEARCH_LIMITED_BY_ALGO_ID) {
    if (cublaslt::AlgorithmOf(results[0].algo)->algo_id() != 0) return CUBLAS_STATUS_NOT_SUPPORTED;
    results[(*count)++] = {AlgoWith(0, {{kLtTile, 11}, {kLtSplitK, 7}, {kLtReduction, 2}})};
    return CUBLAS_STATUS_SUCCESS;
  }
  if (AttributeOf<uint64_t>(get, preference, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES) > 0) {
    results[(*count)++] = {AlgoWith(0, {{kLtTile, 15}, {kLtSplitK, 2}, {kLtReduction, 2}})};
  }
  results[(*count)++] = {AlgoWith(2), 0, CUBLAS_STATUS_NOT_SUPPORTED};
  results[(*count)++] = {AlgoWith(0, {{kLtTile, 11}})};
  return CUBLAS_STATUS_SUCCESS;
}

// f32 and column-major, with at most a bias.
cublasStatus_t cublasLtMatmul(cublasLtHandle_t, cublasLtMatmulDesc_t operation, const void* alpha,
                              const void* a_data, cublasLtMatrixLayout_t a_layout,
                              const void* b_data, cublasLtMatrixLayout_t b_layout, const void* beta,
                              const void* c_data, cublasLtMatrixLayout_t c_layout, void* d_data,
                              cublasLtMatrixLayout_t d_layout, const cublasLtMatmulAlgo_t*, void*,
                              size_t, cudaStream_t) {
  const auto get = cublasLtMatmulDescGetAttribute;
  const bool trans_a =
      AttributeOf<int32_t>(get, operation, CUBLASLT_MATMUL_DESC_TRANSA) == CUBLAS_OP_T;
  const bool trans_b =
      AttributeOf<int32_t>(get, operation, CUBLASLT_MATMUL_DESC_TRANSB) == CUBLAS_OP_T;
  const auto* bias = AttributeOf<const float*>(get, operation, CUBLASLT_MATMUL_DESC_BIAS_POINTER);
  const float c_scale = *static_cast<const float*>(beta);
  const Layout a(a_layout);
  const Layout b(b_layout);
  const Layout c(c_layout);
  const Layout d(d_layout);
  for (int batch = 0; batch < d.batch; ++batch) {
    float* out = static_cast<float*>(d_data) + batch * d.stride;
    for (int i = 0; i < d.rows * d.columns; ++i) {
      const int row = i % d.rows;
      const int column = i / d.rows;
      const float added =
          c_scale == 0
              ? 0
              : c_scale * static_cast<const float*>(c_data)[batch * c.stride + column * c.ld + row];
      out[column * d.ld + row] = added + (bias != nullptr ? bias[row] : 0);
    }
    cblas_sgemm(CblasColMajor, trans_a ? CblasTrans : CblasNoTrans,
                trans_b ? CblasTrans : CblasNoTrans, d.rows, d.columns,
                trans_a ? a.rows : a.columns, *static_cast<const float*>(alpha),
                static_cast<const float*>(a_data) + batch * a.stride, a.ld,
                static_cast<const float*>(b_data) + batch * b.stride, b.ld, 1, out, d.ld);
  }
  return CUBLAS_STATUS_SUCCESS;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name, readability-named-parameter)
