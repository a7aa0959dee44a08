// The calls of cuBLASLt that need a device. Descriptors and their attributes are the real
// library's.
#include "tests/rehearsal/lt_calls.h"

#include <algorithm>
#include <cstring>
#include <vector>

#include "tests/rehearsal/card.h"
#include "tests/rehearsal/elements.h"

// NOLINTNEXTLINE(readability-identifier-naming): the library's name for it.
struct cublasLtContext {};

namespace rehearsal {
namespace {

constexpr int kLongestList = 8;

cublasStatus_t CheckHandle(cublasLtHandle_t handle) {
  if (Card::Access()->handles.contains(handle)) return CUBLAS_STATUS_SUCCESS;
  return Refuse(CUBLAS_STATUS_NOT_INITIALIZED, "a cuBLASLt handle that does not exist");
}

// Calls visit(attribute, field) for each attribute that has a setter.
template <typename Config, typename Visit>
void ForEachKnob(Config& config, const Visit& visit) {
  visit(CUBLASLT_ALGO_CONFIG_TILE_ID, config.tile);
  visit(CUBLASLT_ALGO_CONFIG_STAGES_ID, config.stages);
  visit(CUBLASLT_ALGO_CONFIG_CUSTOM_OPTION, config.option);
  visit(CUBLASLT_ALGO_CONFIG_REDUCTION_SCHEME, config.reduction);
  visit(CUBLASLT_ALGO_CONFIG_CTA_SWIZZLING, config.swizzle);
  visit(CUBLASLT_ALGO_CONFIG_SPLITK_NUM, config.splits);
  visit(CUBLASLT_ALGO_CONFIG_INNER_SHAPE_ID, config.inner_shape);
  visit(CUBLASLT_ALGO_CONFIG_CLUSTER_SHAPE_ID, config.cluster);
  // The header does not name it.
  visit(static_cast<cublasLtMatmulAlgoConfigAttributes_t>(10), config.scheduling);
}

int32_t IdOf(const cublasLtMatmulAlgo_t* algo) {
  return LtAttribute<int32_t>(cublasLtMatmulAlgoConfigGetAttribute, algo, CUBLASLT_ALGO_CONFIG_ID);
}

LtConfig ConfigOf(const cublasLtMatmulAlgo_t* algo) {
  LtConfig config{IdOf(algo)};
  ForEachKnob(config, [&]<typename T>(cublasLtMatmulAlgoConfigAttributes_t attribute, T& field) {
    field = LtAttribute<T>(cublasLtMatmulAlgoConfigGetAttribute, algo, attribute);
  });
  return config;
}

// The id has no setter. It comes first in the algorithms that others have dumped.
cublasLtMatmulAlgo_t AlgoOf(const LtConfig& config) {
  cublasLtMatmulAlgo_t algo{};
  std::memcpy(&algo, &config.id, sizeof(config.id));
  ForEachKnob(config, [&](cublasLtMatmulAlgoConfigAttributes_t attribute, const auto& field) {
    cublasLtMatmulAlgoConfigSetAttribute(&algo, attribute, &field, sizeof(field));
  });
  return algo;
}

template <typename T>
cublasStatus_t ReplyWith(const std::vector<T>& values, void* buffer, size_t bytes,
                         size_t* written) {
  const size_t needed = values.size() * sizeof(T);
  if (written != nullptr) *written = needed;
  if (bytes == 0 && written != nullptr) return CUBLAS_STATUS_SUCCESS;
  if (bytes != needed) return Refuse(CUBLAS_STATUS_INVALID_VALUE, "a capability's size");
  std::memcpy(buffer, values.data(), bytes);
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t CheckCall(cublasLtHandle_t handle, const LtMatmul& matmul) {
  if (const cublasStatus_t status = CheckHandle(handle); status != CUBLAS_STATUS_SUCCESS) {
    return status;
  }
  const std::string why = matmul.Contradiction();
  return why.empty() ? CUBLAS_STATUS_SUCCESS : Refuse(CUBLAS_STATUS_INVALID_VALUE, why);
}

bool Suits(cublasLtMatmulPreference_t preference, const LtKernel& kernel) {
  const auto get = cublasLtMatmulPreferenceGetAttribute;
  for (const auto attribute :
       {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES,
        CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES}) {
    if (LtAttribute<uint32_t>(get, preference, attribute) <
        FindFamily(kernel.config.id)->alignment_bytes) {
      return false;
    }
  }
  return (kernel.config.reduction &
          ~LtAttribute<uint32_t>(get, preference, CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK)) ==
             0 &&
         static_cast<uint64_t>(kernel.workspace_bytes) <=
             LtAttribute<uint64_t>(get, preference, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES);
}

cublasLtMatmulHeuristicResult_t ResultOf(const LtKernel& kernel, const cublasLtMatmulAlgo_t& algo) {
  return {algo, static_cast<size_t>(kernel.workspace_bytes), CUBLAS_STATUS_SUCCESS,
          static_cast<float>(kernel.tiling.Waves())};
}

std::array<double, 2> Coefficient(const void* host, cudaDataType_t type) {
  return {Load(host, 0, type), IsComplex(type) ? Load(host, 1, type) : 0};
}

// What it reads, and what it writes besides D.
std::vector<Range> TouchedBy(const LtMatmul& matmul, const LtOperands& operands) {
  std::vector<Range> ranges = {matmul.a.At(operands.a), matmul.b.At(operands.b)};
  if (operands.beta != std::array{0.0, 0.0} && operands.c != nullptr)
    ranges.push_back(matmul.c.At(operands.c));
  if (matmul.Has(CUBLASLT_EPILOGUE_BIAS) || matmul.HasBiasGradient())
    ranges.push_back(matmul.BiasRange());
  if (matmul.amax != nullptr) ranges.push_back({matmul.amax, sizeof(float)});
  if (matmul.HasAux()) ranges.push_back(matmul.AuxRange());
  for (int operand = 0; operand < 4; ++operand) {
    if (matmul.scales.at(operand) != nullptr) ranges.push_back(matmul.ScaleRange(operand));
  }
  return ranges;
}

// Empty if the pointers will do.
std::string FaultInPointers(const Memory& memory, const LtMatmul& matmul,
                            const LtOperands& operands, const LtKernel& kernel,
                            const Range& workspace) {
  std::vector<Range> ranges = TouchedBy(matmul, operands);
  ranges.push_back(matmul.d.At(operands.d));
  if (workspace.bytes > 0) ranges.push_back(workspace);
  if (!std::ranges::all_of(ranges, [&](const Range& range) { return memory.Holds(range); })) {
    return "a matmul's operand that does not lie in device memory";
  }
  if (operands.c == operands.d && matmul.c != matmul.d) return "C as D with another layout";
  if (workspace.bytes < kernel.workspace_bytes) return "a workspace that is too small";
  return workspace.AlignedTo(256) ? "" : "a workspace that is not aligned to 256 bytes";
}

bool AlignmentSuits(const LtCall& call, const LtKernel& kernel) {
  return std::ranges::all_of(
      std::array{call.a, call.b, call.c, static_cast<const void*>(call.d)},
      [&](const void* matrix) {
        return Range{matrix}.AlignedTo(FindFamily(kernel.config.id)->alignment_bytes);
      });
}

// Reading the descriptors back takes far longer than the real AlgoCheck does, so the last reading
// is kept. The descriptors are plain bytes of a size that the header gives.
const LtMatmul& Read(cublasLtMatmulDesc_t operation, cublasLtMatrixLayout_t a,
                     cublasLtMatrixLayout_t b, cublasLtMatrixLayout_t c, cublasLtMatrixLayout_t d) {
  struct Bytes {
    cublasLtMatmulDescOpaque_t operation;
    std::array<cublasLtMatrixLayoutOpaque_t, 4> layouts;
  };
  thread_local Bytes last;
  thread_local std::optional<LtMatmul> matmul;
  const Bytes given{*operation, {*a, *b, *c, *d}};
  if (!matmul || std::memcmp(&given, &last, sizeof(given)) != 0) {
    last = given;
    matmul.emplace(operation, a, b, c, d);
  }
  return *matmul;
}

}  // namespace

cublasStatus_t ChooseKernel(const LtCall& call, LtKernel& kernel) {
  if (const auto status = CheckCall(call.handle, call.matmul); status != CUBLAS_STATUS_SUCCESS)
    return status;
  if (call.algo != nullptr) {
    const std::optional<LtKernel> given = KernelFor(call.matmul, ConfigOf(call.algo));
    if (!given) return Refuse(CUBLAS_STATUS_NOT_SUPPORTED, "an algorithm that fails AlgoCheck");
    kernel = *given;
    return CUBLAS_STATUS_SUCCESS;
  }
  for (const LtKernel& suggested : Suggestable(call.matmul, call.heuristics)) {
    if (AlignmentSuits(call, suggested) && suggested.workspace_bytes <= call.workspace.bytes &&
        (suggested.config.reduction & ~call.reduction_mask) == 0) {
      kernel = suggested;
      return CUBLAS_STATUS_SUCCESS;
    }
  }
  return CUBLAS_STATUS_NOT_SUPPORTED;
}

cublasStatus_t RehearsalLaunchMatmul(const LtCall& call, const LtKernel& kernel) {
  const LtMatmul& matmul = call.matmul;
  const Card::Access card;
  for (const void* scalar : {call.alpha, call.beta}) {
    if (card->memory.AllocationOf(scalar).has_value() != matmul.scalars_on_device)
      return Refuse(CUBLAS_STATUS_INVALID_VALUE, "alpha or beta not where the pointer mode says");
  }
  if (!AlignmentSuits(call, kernel)) {
    return Refuse(CUBLAS_STATUS_INVALID_VALUE,
                  "a matrix that is less aligned than its algorithm needs");
  }
  // Scalars on the device are read when the kernel runs. Until then, C counts as read.
  const auto operands_now = [call](bool read) {
    const auto scalar = [&](const void* value) {
      return read ? Coefficient(value, call.matmul.scale_type) : std::array{1.0, 0.0};
    };
    return LtOperands{scalar(call.alpha), scalar(call.beta), call.a, call.b, call.c, call.d};
  };
  const LtOperands operands = operands_now(!matmul.scalars_on_device);
  const std::string why = FaultInPointers(card->memory, matmul, operands, kernel, call.workspace);
  if (!why.empty()) return Refuse(CUBLAS_STATUS_INVALID_VALUE, why);
  const Plant plant = card->timeline.settings().PlantOn("cublaslt", kernel.config.id);
  if (plant.mischief == Mischief::kNoMemory) return CUBLAS_STATUS_ALLOC_FAILED;
  if (LogsLaunches()) {
    std::map<int64_t, int64_t> knobs;
    ForEachKnob(kernel.config, [&](int64_t attribute, int64_t value) { knobs[attribute] = value; });
    if (kernel.config.scheduling == LtConfig().scheduling) knobs.erase(10);
    LogLaunch("cublaslt", kernel.tiling,
              {matmul.m(), matmul.n(), matmul.k(), matmul.d.batch, matmul.transpose_a,
               matmul.transpose_b, matmul.epilogue != CUBLASLT_EPILOGUE_DEFAULT},
              kernel.config.id, knobs);
  }
  Effect effect{matmul.d.At(call.d), TouchedBy(matmul, operands)};
  effect.has_side_effects = (matmul.HasAux() && !matmul.IsBackward()) || matmul.HasBiasGradient() ||
                            matmul.amax != nullptr;
  if (matmul.scalars_on_device) {
    for (const void* scalar : {call.alpha, call.beta})
      effect.touched.push_back({scalar, BytesOf(matmul.scale_type)});
    effect.apply = [=] { Multiply(matmul, operands_now(true), kernel.arithmetic); };
  } else {
    effect.apply = [=] { Multiply(matmul, operands, kernel.arithmetic); };
  }
  const cudaError_t error = card->Run({call.stream,
                                       kernel.tiling,
                                       plant,
                                       {call.workspace.start, kernel.workspace_bytes},
                                       std::move(effect)});
  return error == cudaSuccess ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_EXECUTION_FAILED;
}

cublasStatus_t Matmul(const LtCall& call) {
  LtKernel kernel{};
  const cublasStatus_t status = ChooseKernel(call, kernel);
  return status == CUBLAS_STATUS_SUCCESS ? RehearsalLaunchMatmul(call, kernel) : status;
}

}  // namespace rehearsal

using namespace rehearsal;  // NOLINT(google-build-using-namespace)

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
cublasStatus_t cublasLtCreate(cublasLtHandle_t* handle) {
  const Card::Access card;
  if (card->Health() != cudaSuccess) return CUBLAS_STATUS_NOT_INITIALIZED;
  card->handles.insert(*handle = new cublasLtContext());
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtDestroy(cublasLtHandle_t handle) {
  const cublasStatus_t status = CheckHandle(handle);
  if (Card::Access()->handles.erase(handle) > 0) delete handle;
  return status;
}

cublasStatus_t cublasLtMatmulAlgoGetIds(cublasLtHandle_t handle, cublasComputeType_t /*compute*/,
                                        cudaDataType_t /*scale*/, cudaDataType_t a,
                                        cudaDataType_t /*b*/, cudaDataType_t /*c*/,
                                        cudaDataType_t /*d*/, int most, int ids[], int* count) {
  *count = 0;
  for (const LtFamily& family : LtFamilies()) {
    if (*count < most && family.Takes(a)) ids[(*count)++] = family.id;
  }
  return CheckHandle(handle);
}

cublasStatus_t cublasLtMatmulAlgoInit(cublasLtHandle_t handle, cublasComputeType_t /*compute*/,
                                      cudaDataType_t /*scale*/, cudaDataType_t a,
                                      cudaDataType_t /*b*/, cudaDataType_t /*c*/,
                                      cudaDataType_t /*d*/, int id, cublasLtMatmulAlgo_t* algo) {
  const LtFamily* family = FindFamily(id);
  if (family == nullptr || !family->Takes(a)) return CUBLAS_STATUS_NOT_SUPPORTED;
  *algo = AlgoOf({id});
  return CheckHandle(handle);
}

cublasStatus_t cublasLtMatmulAlgoCapGetAttribute(const cublasLtMatmulAlgo_t* algo,
                                                 cublasLtMatmulAlgoCapAttributes_t capability,
                                                 void* buffer, size_t bytes, size_t* written) {
  const LtFamily* family = FindFamily(IdOf(algo));
  if (family == nullptr) return Refuse(CUBLAS_STATUS_INVALID_VALUE, "an algorithm with no id");
  const auto one = [&](auto value) {
    return ReplyWith(std::vector{value}, buffer, bytes, written);
  };
  switch (capability) {
    case CUBLASLT_ALGO_CAP_TILE_IDS:
      return ReplyWith(family->tiles, buffer, bytes, written);
    case CUBLASLT_ALGO_CAP_STAGES_IDS:
      return ReplyWith(family->stages, buffer, bytes, written);
    case CUBLASLT_ALGO_CAP_CUSTOM_OPTION_MAX:
      return one(family->custom_options - 1);
    case CUBLASLT_ALGO_CAP_SPLITK_SUPPORT:
      return one(int32_t{family->reduction_mask != 0});
    case CUBLASLT_ALGO_CAP_REDUCTION_SCHEME_MASK:
      return one(family->reduction_mask);
    case CUBLASLT_ALGO_CAP_CTA_SWIZZLING_SUPPORT:
      return one(uint32_t{family->swizzles});
    case CUBLASLT_ALGO_CAP_NUMERICAL_IMPL_FLAGS:
      return one(family->numerical_flags);
    case CUBLASLT_ALGO_CAP_MIN_ALIGNMENT_A_BYTES:
    case CUBLASLT_ALGO_CAP_MIN_ALIGNMENT_B_BYTES:
    case CUBLASLT_ALGO_CAP_MIN_ALIGNMENT_C_BYTES:
    case CUBLASLT_ALGO_CAP_MIN_ALIGNMENT_D_BYTES:
      return one(family->alignment_bytes);
    default:
      return Refuse(CUBLAS_STATUS_INVALID_VALUE, "capability " + std::to_string(capability));
  }
}

cublasStatus_t cublasLtMatmulAlgoCheck(cublasLtHandle_t handle, cublasLtMatmulDesc_t operation,
                                       cublasLtMatrixLayout_t a, cublasLtMatrixLayout_t b,
                                       cublasLtMatrixLayout_t c, cublasLtMatrixLayout_t d,
                                       const cublasLtMatmulAlgo_t* algo,
                                       cublasLtMatmulHeuristicResult_t* result) {
  const LtMatmul& matmul = Read(operation, a, b, c, d);
  if (const auto status = CheckCall(handle, matmul); status != CUBLAS_STATUS_SUCCESS) return status;
  const std::optional<LtKernel> kernel = KernelFor(matmul, ConfigOf(algo));
  if (!kernel) return CUBLAS_STATUS_NOT_SUPPORTED;
  *result = ResultOf(*kernel, result->algo);
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmulAlgoGetHeuristic(cublasLtHandle_t handle,
                                              cublasLtMatmulDesc_t operation,
                                              cublasLtMatrixLayout_t a, cublasLtMatrixLayout_t b,
                                              cublasLtMatrixLayout_t c, cublasLtMatrixLayout_t d,
                                              cublasLtMatmulPreference_t preference, int most,
                                              cublasLtMatmulHeuristicResult_t results[],
                                              int* count) {
  // The real library logs what it was asked before it refuses a null handle, and tests read that.
  if (handle == nullptr) {
    return reinterpret_cast<decltype(&cublasLtMatmulAlgoGetHeuristic)>(
        RealFunction("libcublasLt.so." + std::to_string(CUBLAS_VER_MAJOR), __func__))(
        handle, operation, a, b, c, d, preference, most, results, count);
  }
  const LtMatmul matmul(operation, a, b, c, d);
  if (const auto status = CheckCall(handle, matmul); status != CUBLAS_STATUS_SUCCESS) return status;
  if (most <= 0) return Refuse(CUBLAS_STATUS_INVALID_VALUE, "a list with no room");
  const bool by_id =
      LtAttribute<uint32_t>(cublasLtMatmulPreferenceGetAttribute, preference,
                            CUBLASLT_MATMUL_PREF_SEARCH_MODE) == CUBLASLT_SEARCH_LIMITED_BY_ALGO_ID;
  *count = 0;
  for (const LtKernel& kernel : Suggestable(matmul, Heuristics::kCublasLt)) {
    if (*count == std::min(most, kLongestList)) break;
    if (!Suits(preference, kernel) || (by_id && kernel.config.id != IdOf(&results[*count].algo))) {
      continue;
    }
    results[(*count)++] = ResultOf(kernel, AlgoOf(kernel.config));
  }
  return *count > 0 ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_NOT_SUPPORTED;
}

cublasStatus_t cublasLtMatmul(cublasLtHandle_t handle, cublasLtMatmulDesc_t operation,
                              const void* alpha, const void* a_data, cublasLtMatrixLayout_t a,
                              const void* b_data, cublasLtMatrixLayout_t b, const void* beta,
                              const void* c_data, cublasLtMatrixLayout_t c, void* d_data,
                              cublasLtMatrixLayout_t d, const cublasLtMatmulAlgo_t* algo,
                              void* workspace, size_t workspace_bytes, cudaStream_t stream) {
  return Matmul({handle,
                 Read(operation, a, b, c, d),
                 alpha,
                 beta,
                 a_data,
                 b_data,
                 c_data,
                 d_data,
                 algo,
                 {workspace, static_cast<int64_t>(workspace_bytes)},
                 stream});
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
