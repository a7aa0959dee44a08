#include "autotune/cublaslt/explorer.h"

#include <utility>

#include "autotune/base/status.h"
#include "autotune/cublaslt/algorithm.h"
#include "autotune/problem/data_type.h"

namespace autotune::cublaslt {
namespace {

constexpr int kListLength = kHeuristicListLength;

}  // namespace

absl::StatusOr<std::vector<v1::AlgorithmProto>> Explorer::Suggest(const Query& query) const {
  const Descriptors& asked = query.descriptors != nullptr ? *query.descriptors : descriptors_;
  ASSIGN_OR_RETURN(
      const Preference preference,
      asked.MakePreference(query.workspace_limit,
                           query.id ? CUBLASLT_SEARCH_LIMITED_BY_ALGO_ID : CUBLASLT_SEARCH_BEST_FIT,
                           query.reduction_mask));
  std::vector<cublasLtMatmulHeuristicResult_t> results(query.id ? 1 : kListLength);
  if (query.id) results[0].algo = ids_.at(*query.id).algo;
  int count = 0;
  const cublasStatus_t status = cublasLtMatmulAlgoGetHeuristic(
      context_.handle, asked.operation(), asked.a(), asked.b(), asked.c(), asked.d(),
      preference.get(), static_cast<int>(results.size()), results.data(), &count);
  std::vector<v1::AlgorithmProto> algorithms;
  if (status == CUBLAS_STATUS_NOT_SUPPORTED) return algorithms;
  RETURN_IF_ERROR(Check(status, "cublasLtMatmulAlgoGetHeuristic"));
  // XLA too drops the failed entries before it counts positions.
  for (int i = 0; i < count; ++i) {
    if (results[i].state != CUBLAS_STATUS_SUCCESS) continue;
    ASSIGN_OR_RETURN(const int64_t id, IdOf(results[i].algo));
    // An id that cannot be initialised keeps its position, and Try refuses it.
    const cublasLtMatmulAlgo_t initial =
        InitAlgo(context_.handle, descriptors_.types(), id).value_or(results[i].algo);
    ASSIGN_OR_RETURN(algorithms.emplace_back(), AlgorithmOf(results[i].algo, initial));
  }
  return algorithms;
}

bool Explorer::Learn(int64_t id) {
  if (ids_.contains(id)) return false;
  const auto algo = InitAlgo(context_.handle, descriptors_.types(), id);
  if (!algo.ok()) return false;
  const absl::StatusOr<Capabilities> caps =
      CapabilitiesOf(context_.handle, descriptors_.types(), static_cast<int>(id));
  missed_any_ |= !caps.ok();
  // An id without capabilities keeps its suggestions, but gets an alignment that bars any sweep.
  ids_.emplace(id,
               caps.value_or(Capabilities{.id = id, .algo = *algo, .alignment_bytes = UINT32_MAX}));
  return true;
}

// AlgoCheck sees no pointer, and so no alignment. An id may also narrow f32 inputs unasked.
const Capabilities* Explorer::Sweepable(int64_t id) const {
  const v1::Matmul& matmul = descriptors_.matmul();
  uint64_t barred = 0;
  if (matmul.a().type() == v1::F32 || matmul.a().type() == v1::C64) {
    barred = CUBLASLT_NUMERICAL_IMPL_FLAGS_INPUT_16F | CUBLASLT_NUMERICAL_IMPL_FLAGS_INPUT_16BF |
             (matmul.allow_tf32() ? 0 : CUBLASLT_NUMERICAL_IMPL_FLAGS_INPUT_TF32);
  }
  const auto found = ids_.find(id);
  const bool sweepable = found != ids_.end() && (found->second.numerical_flags & barred) == 0 &&
                         found->second.alignment_bytes <= matmul.alignment_bytes();
  return sweepable ? &found->second : nullptr;
}

std::optional<Explorer::Valid> Explorer::Try(int64_t id, const Knobs& knobs) const {
  const auto caps = ids_.find(id);
  if (caps == ids_.end()) return std::nullopt;
  cublasLtMatmulAlgo_t algo = caps->second.algo;
  if (!SetKnobs(knobs, algo).ok()) return std::nullopt;
  Needs needs{};
  if (CheckAlgo(context_.handle, descriptors_, algo, needs) != CUBLAS_STATUS_SUCCESS)
    return std::nullopt;

  v1::Candidate candidate;
  *candidate.mutable_algorithm() = MakeAlgorithm(id, knobs, needs.workspace_bytes);
  candidate.set_description(Describe(candidate.algorithm()));
  if (caps->second.alignment_bytes != UINT32_MAX) {
    candidate.set_alignment_bytes(caps->second.alignment_bytes);
    candidate.set_numerical_flags(caps->second.numerical_flags);
  }
  // Two of the schemes keep partial sums in D's type.
  const v1::Matmul& matmul = descriptors_.matmul();
  const int64_t scheme = knobs.at(kLtReduction);
  candidate.set_reduced_precision((scheme == CUBLASLT_REDUCTION_SCHEME_INPLACE ||
                                   scheme == CUBLASLT_REDUCTION_SCHEME_OUTPUT_TYPE) &&
                                  TypeBytes(matmul.d().type()) < TypeBytes(matmul.compute_type()));
  candidate.set_transform((caps->second.numerical_flags & CUBLASLT_NUMERICAL_IMPL_FLAGS_GAUSSIAN) !=
                          0);
  return Valid{std::move(candidate), needs.waves};
}

}  // namespace autotune::cublaslt
