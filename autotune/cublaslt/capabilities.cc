#include "autotune/cublaslt/capabilities.h"

#include <algorithm>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "autotune/base/json.h"
#include "autotune/base/status.h"
#include "autotune/cublaslt/algorithm.h"

namespace autotune::cublaslt {
namespace {

absl::Status GetCap(const cublasLtMatmulAlgo_t& algo, cublasLtMatmulAlgoCapAttributes_t attribute,
                    void* value, size_t bytes, size_t& written) {
  return Check(cublasLtMatmulAlgoCapGetAttribute(&algo, attribute, value, bytes, &written),
               "cublasLtMatmulAlgoCapGetAttribute");
}

template <typename T>
absl::StatusOr<T> Cap(const cublasLtMatmulAlgo_t& algo,
                      cublasLtMatmulAlgoCapAttributes_t attribute) {
  T value = 0;
  size_t written = 0;
  RETURN_IF_ERROR(GetCap(algo, attribute, &value, sizeof(value), written));
  return value;
}

// An empty list means the one value 0, "undefined".
absl::StatusOr<std::vector<int64_t>> CapList(const cublasLtMatmulAlgo_t& algo,
                                             cublasLtMatmulAlgoCapAttributes_t attribute) {
  size_t bytes = 0;
  RETURN_IF_ERROR(GetCap(algo, attribute, nullptr, 0, bytes));
  if (bytes < sizeof(uint32_t)) return std::vector<int64_t>{0};
  std::vector<uint32_t> values(bytes / sizeof(uint32_t));
  RETURN_IF_ERROR(GetCap(algo, attribute, values.data(), values.size() * sizeof(uint32_t), bytes));
  return std::vector<int64_t>(values.begin(), values.end());
}

}  // namespace

absl::StatusOr<std::vector<int>> AlgorithmIds(cublasLtHandle_t handle, const Types& types) {
  std::vector<int> ids(1024);
  int count = 0;
  RETURN_IF_ERROR(
      Check(cublasLtMatmulAlgoGetIds(handle, types.compute, types.scale, types.a, types.b, types.c,
                                     types.d, static_cast<int>(ids.size()), ids.data(), &count),
            "cublasLtMatmulAlgoGetIds"));
  ids.resize(count);
  return ids;
}

absl::StatusOr<Capabilities> CapabilitiesOf(cublasLtHandle_t handle, const Types& types, int id) {
  Capabilities caps{id};
  ASSIGN_OR_RETURN(caps.algo, InitAlgo(handle, types, id));
  ASSIGN_OR_RETURN(caps.tiles, CapList(caps.algo, CUBLASLT_ALGO_CAP_TILE_IDS));
  ASSIGN_OR_RETURN(caps.stages, CapList(caps.algo, CUBLASLT_ALGO_CAP_STAGES_IDS));
  ASSIGN_OR_RETURN(const int32_t last_option,
                   Cap<int32_t>(caps.algo, CUBLASLT_ALGO_CAP_CUSTOM_OPTION_MAX));
  caps.custom_options = int64_t{std::max(last_option, 0)} + 1;
  ASSIGN_OR_RETURN(const int32_t splits, Cap<int32_t>(caps.algo, CUBLASLT_ALGO_CAP_SPLITK_SUPPORT));
  ASSIGN_OR_RETURN(const uint32_t swizzles,
                   Cap<uint32_t>(caps.algo, CUBLASLT_ALGO_CAP_CTA_SWIZZLING_SUPPORT));
  caps.splits_k = splits != 0;
  caps.swizzles = swizzles != 0;
  ASSIGN_OR_RETURN(caps.reduction_mask,
                   Cap<uint32_t>(caps.algo, CUBLASLT_ALGO_CAP_REDUCTION_SCHEME_MASK));
  ASSIGN_OR_RETURN(caps.numerical_flags,
                   Cap<uint64_t>(caps.algo, CUBLASLT_ALGO_CAP_NUMERICAL_IMPL_FLAGS));
  for (const auto attribute :
       {CUBLASLT_ALGO_CAP_MIN_ALIGNMENT_A_BYTES, CUBLASLT_ALGO_CAP_MIN_ALIGNMENT_B_BYTES,
        CUBLASLT_ALGO_CAP_MIN_ALIGNMENT_C_BYTES, CUBLASLT_ALGO_CAP_MIN_ALIGNMENT_D_BYTES}) {
    ASSIGN_OR_RETURN(const uint32_t bytes, Cap<uint32_t>(caps.algo, attribute));
    caps.alignment_bytes = std::max(caps.alignment_bytes, bytes);
  }
  return caps;
}

absl::StatusOr<std::string> CapabilitiesJson(cublasLtHandle_t handle, const Types& types) {
  ASSIGN_OR_RETURN(const std::vector<int> ids, AlgorithmIds(handle, types));
  const auto append = [&](std::string* json, int id) {
    const absl::StatusOr<Capabilities> caps = CapabilitiesOf(handle, types, id);
    if (!caps.ok()) {
      absl::StrAppendFormat(json, R"({"id":%d,"error":%s})", id,
                            JsonString(caps.status().ToString()));
      return;
    }
    absl::StrAppendFormat(
        json,
        R"({"id":%d,"tiles":[%s],"stages":[%s],"custom_options":%d,"splits_k":%d,"swizzles":%d,)"
        R"("reduction_mask":%d,"alignment_bytes":%d,"numerical_flags":%d})",
        id, absl::StrJoin(caps->tiles, ","), absl::StrJoin(caps->stages, ","), caps->custom_options,
        caps->splits_k, caps->swizzles, caps->reduction_mask, caps->alignment_bytes,
        caps->numerical_flags);
  };
  return absl::StrCat("[", absl::StrJoin(ids, ",", append), "]");
}

}  // namespace autotune::cublaslt
