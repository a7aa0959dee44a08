#include "client/preload/cublas_serving.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <memory>
#include <span>

#include "client/preload/driver.h"
#include "client/preload/launcher.h"
#include "client/preload/program_settings.h"
#include "client/preload/shared_map.h"

namespace autotune::preload {
namespace {

// The key holds all that decides how a call runs.
struct Key {
  MatmulCall call;
  Context context;
  const Lt* lt;
  int64_t gpu;
};

// A plan is never destroyed.
struct Plan {
  CallCounters::Row* row = nullptr;
  std::atomic<bool> serves = false;
  cublasLtMatmulAlgo_t algorithm;
  // The descriptors are needed only for a classic call that is served.
  std::unique_ptr<GemmDescriptors> descriptors;
};

// Records what the program allowed when the heuristic gave it an algorithm.
struct Allowance {
  // This is true if the program took the heuristic's one suggestion, and so made no choice itself.
  bool suggested;
  uint8_t reduction_mask;
};

using Plans = SharedMap<Key, Plan*>;
using Workspaces = SharedMap<cublasHandle_t, GemmCall::Workspace>;

// A program that keeps one suggestion for other sizes has made a choice of its own.
struct Suggestion {
  cublasLtMatmulAlgo_t algorithm;
  std::array<int64_t, 3> sizes;
};
// Each entry is the strictest allowance under which that algorithm was suggested.
using Allowances = SharedMap<Suggestion, Allowance>;

// Most programs ask the heuristic just before each matmul.
thread_local struct {
  Suggestion suggestion;
  std::optional<Allowance> allowance;
} latest;

std::array<int64_t, 3> SizesOf(const Lt& lt, cublasLtMatrixLayout_t a, cublasLtMatrixLayout_t d) {
  return {Attribute<int64_t>(lt.get_layout, a, CUBLASLT_MATRIX_LAYOUT_LD),
          Attribute<int64_t>(lt.get_layout, d, CUBLASLT_MATRIX_LAYOUT_ROWS),
          Attribute<int64_t>(lt.get_layout, d, CUBLASLT_MATRIX_LAYOUT_COLS)};
}

Allowance AllowanceFor(const Lt& lt, const LtCall& call, const cublasLtMatmulAlgo_t* own) {
  if (own == nullptr) return {true, CUBLASLT_REDUCTION_SCHEME_MASK};
  if (call.a == nullptr || call.d == nullptr) return {};
  const Suggestion used{*own, SizesOf(lt, call.a, call.d)};
  return latest.allowance && std::memcmp(&used, &latest.suggestion, sizeof(used)) == 0
             ? *latest.allowance
             : Allowances::Find(used);
}

bool Build(const Lt& lt, cublasLtHandle_t handle, const MatmulCall& call, const Offer& offer,
           cublasLtMatmulAlgo_t& algorithm) {
  algorithm = {};
  bool good = lt.init_algorithm(handle, ComputeTypeOf(call), CudaTypeOf(call.scale),
                                CudaTypeOf(call.a.type), CudaTypeOf(call.b.type),
                                CudaTypeOf(call.c.type), CudaTypeOf(call.d.type),
                                static_cast<int>(offer.id), &algorithm) == CUBLAS_STATUS_SUCCESS;
  for (const Knob& knob : offer.knobs) {
    // A narrower attribute is read from the first bytes of this value.
    const auto value = static_cast<int32_t>(knob.value);
    if (knob.bytes == 0) {
      std::memcpy(reinterpret_cast<char*>(&algorithm) + knob.number * sizeof(value), &value,
                  sizeof(value));
    } else {
      good &=
          lt.set_knob(&algorithm, static_cast<cublasLtMatmulAlgoConfigAttributes_t>(knob.number),
                      &value, knob.bytes) == CUBLAS_STATUS_SUCCESS;
    }
  }
  return good;
}

// Returns whether the algorithm can run every call with this description. AlgoCheck alone sees no
// pointer and no workspace.
bool Fits(const Lt& lt, const LtCall& call, const MatmulCall& described,
          const cublasLtMatmulAlgo_t& algorithm) {
  cublasLtMatmulHeuristicResult_t result{};
  if (lt.check(call.handle, call.operation, call.a, call.b, call.c, call.d, &algorithm, &result) !=
          CUBLAS_STATUS_SUCCESS ||
      result.state != CUBLAS_STATUS_SUCCESS || result.workspaceSize > described.workspace_bytes) {
    return false;
  }
  const auto suits = [&](const Matrix& matrix, cublasLtMatmulAlgoCapAttributes_t need) {
    const uint64_t bits =
        (matrix.ld | matrix.batch_stride) * BytesOf(matrix.type) | described.alignment_bytes;
    return Attribute<uint32_t>(lt.get_capability, &algorithm, need, 256) <=
           uint32_t{1} << std::countr_zero(bits);
  };
  return suits(described.a, CUBLASLT_ALGO_CAP_MIN_ALIGNMENT_A_BYTES) &&
         suits(described.b, CUBLASLT_ALGO_CAP_MIN_ALIGNMENT_B_BYTES) &&
         suits(described.c, CUBLASLT_ALGO_CAP_MIN_ALIGNMENT_C_BYTES) &&
         suits(described.d, CUBLASLT_ALGO_CAP_MIN_ALIGNMENT_D_BYTES);
}

// `describe` gives the call's Description, and its stream. `as_lt_call` gives the call that would
// run the plan's algorithm, if there can be one.
Plan& PlanFor(const Lt& lt, Library library, const auto& describe, const auto& as_lt_call,
              MatmulCall& described) {
  cudaStream_t stream = nullptr;
  const auto make_key = [&] {
    const Description description = describe(stream);
    described = description.call;
    return Key{description.call,
               {library, description.reason, CurrentSettings().deterministic_matmuls},
               &lt,
               CurrentGpu()};
  };
  if (Plan* known = Plans::Find(make_key())) return *known;

  RefreshSettings();
  const Key key = make_key();
  static Plan* const kPastTheLimit = new Plan{&RunCallCounters()->rows.back()};
  if (Plans::With([](const auto& plans) { return std::ssize(plans); }) >= CallCounters::kRows)
    return *kPastTheLimit;
  auto plan = std::make_unique<Plan>();
  const Reply reply = AskRun({.library_version = static_cast<int64_t>(lt.version()),
                              .context = key.context,
                              .matmul = key.call},
                             stream);
  plan->row = &RunCallCounters()->rows.at(reply.row);
  const std::optional<LtCall> call =
      reply.offers.empty() ? std::optional<LtCall>() : as_lt_call(*plan);
  plan->serves = call && Build(lt, call->handle, key.call, reply.offers[0], plan->algorithm) &&
                 Fits(lt, *call, key.call, plan->algorithm);
  // Another thread may have run the call by now.
  return Plans::With([&](auto& plans) {
    Plan*& place = plans[key];
    if (place == nullptr) place = plan.release();
    return std::ref(*place);
  });
}

std::optional<cublasStatus_t> Launch(const Lt& lt, Plan& plan, const MatmulCall& described,
                                     const auto& lt_call) {
  if (plan.serves) {
    const LtCall call = lt_call();
    const cublasStatus_t status = call.Run(lt, &plan.algorithm);
    if (status == CUBLAS_STATUS_SUCCESS) {
      ++plan.row->by_offer[0];
      return status;
    }
    plan.serves = false;
    // A part of the product may have been added to C by now.
    if (status == CUBLAS_STATUS_EXECUTION_FAILED && described.accumulate != 0 &&
        call.c_data == call.d_data) {
      return status;
    }
  }
  ++plan.row->by_library;
  return std::nullopt;
}

}  // namespace

std::optional<cublasStatus_t> ServeMatmul(const Lt& lt, const LtCall& call,
                                          const cublasLtMatmulAlgo_t* own) noexcept try {
  if (call.handle == nullptr) return std::nullopt;
  const auto describe = [&](cudaStream_t& stream) {
    stream = call.stream;
    const Allowance allowance = AllowanceFor(lt, call, own);
    return allowance.suggested ? call.Describe(lt, allowance.reduction_mask)
                               : Description{{}, kOwnAlgorithm};
  };
  MatmulCall described;  // NOLINT(*-member-init): PlanFor sets it.
  Plan& plan = PlanFor(
      lt, kCublasLt, describe, [&](Plan& /*plan*/) { return std::optional(call); }, described);
  return Launch(lt, plan, described, [&] { return call; });
} catch (...) {
  return std::nullopt;
}

std::optional<cublasStatus_t> ServeGemm(const Blas& blas, GemmCall call) noexcept try {
  if (call.handle == nullptr || !blas.shares_handles) return std::nullopt;
  call.workspace = Workspaces::Find(call.handle);
  const auto describe = [&](cudaStream_t& stream) {
    const Description description = call.Describe(blas);
    stream = call.workspace.stream;
    return description;
  };
  MatmulCall described;  // NOLINT(*-member-init): PlanFor sets it.
  const auto as_lt_call = [&](Plan& plan) -> std::optional<LtCall> {
    plan.descriptors = std::make_unique<GemmDescriptors>();
    if (!call.MakeDescriptors(blas.lt, described, *plan.descriptors)) return std::nullopt;
    return call.AsLtCall(*plan.descriptors);
  };
  Plan& plan = PlanFor(blas.lt, kCublas, describe, as_lt_call, described);
  return Launch(blas.lt, plan, described, [&] { return call.AsLtCall(*plan.descriptors); });
} catch (...) {
  return std::nullopt;
}

void CountPointerBatch(const Blas& blas) noexcept try {
  if (!blas.shares_handles) return;
  MatmulCall described;  // NOLINT(*-member-init): PlanFor sets it.
  const Plan& plan = PlanFor(
      blas.lt, kCublas, [](cudaStream_t& /*stream*/) { return Description{{}, kUnknownForm}; },
      [](Plan& /*plan*/) { return std::optional<LtCall>(); }, described);
  ++plan.row->by_library;
} catch (...) {  // NOLINT(bugprone-empty-catch): only a count is lost.
}

// A program that asks for several suggestions, or narrows them by other means, picks by its own
// rules.
void NoteSuggestions(const Lt& lt, cublasLtMatrixLayout_t a, cublasLtMatrixLayout_t d,
                     cublasLtMatmulPreference_t preference, int most,
                     const cublasLtMatmulHeuristicResult_t* results, int count) noexcept try {
  latest.allowance.reset();
  if (preference == nullptr) return;
  const auto get = lt.get_preference;
  const Allowance allowance{
      most == 1 &&
          Attribute<uint32_t>(get, preference, CUBLASLT_MATMUL_PREF_SEARCH_MODE) ==
              CUBLASLT_SEARCH_BEST_FIT &&
          Attribute<int64_t>(get, preference, CUBLASLT_MATMUL_PREF_IMPL_MASK) == -1,
      static_cast<uint8_t>(
          Attribute<uint32_t>(get, preference, CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK) &
          CUBLASLT_REDUCTION_SCHEME_MASK)};
  const std::array<int64_t, 3> sizes = SizesOf(lt, a, d);
  Allowances::With([&](auto& allowances) {
    // Forgetting an allowance is safe, since its call is then left alone.
    if (std::ssize(allowances) >= CallCounters::kRows) allowances.clear();
    for (const cublasLtMatmulHeuristicResult_t& result : std::span(results, count)) {
      Allowance& strictest = allowances.try_emplace({result.algo, sizes}, allowance).first->second;
      strictest.suggested &= allowance.suggested;
      strictest.reduction_mask &= allowance.reduction_mask;
    }
  });
  if (count == 1) latest = {{results->algo, sizes}, allowance};
} catch (...) {  // NOLINT(bugprone-empty-catch): an unknown algorithm is left alone.
}

void NoteWorkspace(const Blas& blas, cublasHandle_t handle, void* data, size_t bytes) noexcept try {
  cudaStream_t stream = nullptr;
  if (data != nullptr && blas.get_stream(handle, &stream) != CUBLAS_STATUS_SUCCESS) data = nullptr;
  Workspaces::Put(handle, {data, bytes, stream});
} catch (...) {  // NOLINT(bugprone-empty-catch): a handle with no entry has no workspace.
}

void ForgetHandle(cublasHandle_t handle) noexcept { Workspaces::Take(handle); }

}  // namespace autotune::preload
