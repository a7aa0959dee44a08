#include "autotune/cublaslt/listing.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <map>
#include <mutex>
#include <numeric>
#include <optional>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "autotune/base/parallel.h"
#include "autotune/base/status.h"
#include "autotune/cublaslt/algorithm.h"
#include "autotune/cublaslt/capabilities.h"
#include "autotune/problem/data_type.h"
#include "autotune/problem/knob_space.h"
#include "autotune/problem/matmul.h"

namespace autotune::cublaslt {
namespace {

constexpr uint64_t kMiB = 1 << 20;
// As many as XLA asks for.
constexpr int kListLength = 128;
constexpr std::array<uint64_t, 4> kOtherWorkspaceLimits = {0, kMiB, 4 * kMiB, 1024 * kMiB};
constexpr std::array<int64_t, 11> kSplits = {2, 3, 4, 5, 6, 8, 12, 16, 24, 32, 64};
constexpr int64_t kShortestSlice = 16;
// No GPU gets through more, and each candidate takes memory in the daemon.
constexpr double kCandidatesPerSecond = 2000;
constexpr double kMostCandidates = 500'000;

// Each alternative changes one aspect of a config.
using Axis = std::vector<Knobs>;

Axis Enumerate(LtKnob knob, int64_t count) {
  Axis axis;
  for (int64_t value = 0; value < count; ++value) {
    if (knob != kLtClusterShape || value != 1) axis.push_back({{knob, value}});  // 1 is unassigned.
  }
  return axis;
}

class Lister {
 public:
  Lister(const Descriptors& descriptors, const Context& context, const ListOptions& options,
         const CandidateSink& sink)
      : descriptors_(descriptors),
        context_(context),
        options_(options),
        sink_(sink),
        most_(
            std::clamp(kCandidatesPerSecond * absl::ToDoubleSeconds(options.deadline - absl::Now()),
                       0.0, kMostCandidates)) {}

  absl::StatusOr<bool> Run() {
    RETURN_IF_ERROR(ListSuggestions());
    if (options_.effort == v1::EFFORT_QUICK) return true;

    ASSIGN_OR_RETURN(const std::vector<int> ids,
                     AlgorithmIds(context_.handle, descriptors_.types()));
    for (const int id : ids) Enlist(id);
    for (const int id : id_order_) {
      if (!InTime()) break;
      // Many ids have no heuristic of their own, and say so with an error.
      const auto own = Suggest(descriptors_, kOtherWorkspaceLimits.back(), &usable_.at(id).algo);
      for (const v1::AlgorithmProto& algorithm : own.value_or(std::vector<v1::AlgorithmProto>())) {
        if (auto candidate = Try(algorithm.algo_id(), KnobsOf(algorithm)))
          AddSeed(*std::move(candidate));
      }
    }
    // The neighbours of what the library likes are the most promising of all.
    RETURN_IF_ERROR(ForEach(seeds_.size(), [&](size_t i) { VaryEachAxis(seeds_[i]); }));
    const size_t suggested = seeds_.size();
    RETURN_IF_ERROR(SweepKernels());
    RETURN_IF_ERROR(
        ForEach(seeds_.size() - suggested, [&](size_t i) { VaryEachAxis(seeds_[suggested + i]); }));
    RETURN_IF_ERROR(ForEach(seeds_.size(), [&](size_t i) { VaryAllAxes(seeds_[i]); }));
    return !cut_short_;
  }

 private:
  struct Seed {
    int id;
    Knobs knobs;
    // The alternatives that are valid on their own.
    std::vector<Axis> axes;
  };

  // With `only`, the suggestions of that algorithm's id.
  absl::StatusOr<std::vector<v1::AlgorithmProto>> Suggest(
      const Descriptors& descriptors, uint64_t workspace_limit,
      const cublasLtMatmulAlgo_t* only = nullptr) const {
    ASSIGN_OR_RETURN(const Preference preference,
                     descriptors.MakePreference(workspace_limit,
                                                only != nullptr ? CUBLASLT_SEARCH_LIMITED_BY_ALGO_ID
                                                                : CUBLASLT_SEARCH_BEST_FIT));
    std::vector<cublasLtMatmulHeuristicResult_t> results(only != nullptr ? 1 : kListLength);
    if (only != nullptr) results[0].algo = *only;
    int count = 0;
    const cublasStatus_t status = cublasLtMatmulAlgoGetHeuristic(
        context_.handle, descriptors.operation(), descriptors.a(), descriptors.b(), descriptors.c(),
        descriptors.d(), preference.get(), static_cast<int>(results.size()), results.data(),
        &count);
    std::vector<v1::AlgorithmProto> algorithms;
    if (status == CUBLAS_STATUS_NOT_SUPPORTED) return algorithms;
    RETURN_IF_ERROR(Check(status, "cublasLtMatmulAlgoGetHeuristic"));
    // XLA too drops the failed entries before it counts positions.
    for (int i = 0; i < count; ++i) {
      if (results[i].state != CUBLAS_STATUS_SUCCESS) continue;
      ASSIGN_OR_RETURN(algorithms.emplace_back(), AlgorithmOf(results[i].algo));
    }
    return algorithms;
  }

  absl::Status ListSuggestions() {
    const uint64_t xla_limit = (context_.compute_capability >= 90 ? 32 : 4) * kMiB;
    // XLA states no alignment, so a less aligned problem has no place in its list.
    if (descriptors_.matmul().alignment_bytes() == kMatmulAlignmentCap) {
      ASSIGN_OR_RETURN(const Descriptors as_xla, Descriptors::Create(descriptors_.matmul()));
      Rank(Suggest(as_xla, xla_limit).value_or(std::vector<v1::AlgorithmProto>()), xla_limit);
    }
    ASSIGN_OR_RETURN(const auto usual, Suggest(descriptors_, xla_limit));
    Rank(usual, std::nullopt);
    for (const uint64_t limit : kOtherWorkspaceLimits) {
      ASSIGN_OR_RETURN(const auto others, Suggest(descriptors_, limit));
      Rank(others, std::nullopt);
    }
    return absl::OkStatus();
  }

  void Rank(const std::vector<v1::AlgorithmProto>& algorithms, std::optional<uint64_t> xla_limit) {
    for (int position = 0; position < std::ssize(algorithms); ++position) {
      const v1::AlgorithmProto& algorithm = algorithms[position];
      Enlist(static_cast<int>(algorithm.algo_id()));
      std::optional<v1::Candidate> candidate = Try(algorithm.algo_id(), KnobsOf(algorithm));
      if (!candidate) continue;
      candidate->set_heuristic_rank(static_cast<int>(seeds_.size()));
      if (xla_limit) {
        candidate->mutable_xla_position()->set_index(position);
        candidate->mutable_xla_position()->set_workspace_limit_bytes(*xla_limit);
      }
      AddSeed(*std::move(candidate));
    }
  }

  void Enlist(int id) {
    if (usable_.contains(id)) return;
    absl::StatusOr<Capabilities> caps = CapabilitiesOf(context_.handle, descriptors_.types(), id);
    if (!caps.ok()) {
      // Its suggestions still count, but no problem is aligned well enough to sweep it.
      const absl::StatusOr<cublasLtMatmulAlgo_t> algo =
          InitAlgo(context_.handle, descriptors_.types(), id);
      if (!algo.ok()) return;
      caps = Capabilities{.algo = *algo, .alignment_bytes = UINT32_MAX};
    }
    usable_.emplace(id, *std::move(caps));
    id_order_.push_back(id);
  }

  // AlgoCheck sees no pointer, and so no alignment. An id may also narrow f32 inputs unasked.
  bool Sweepable(const Capabilities& caps) const {
    const v1::Matmul& matmul = descriptors_.matmul();
    uint64_t barred = 0;
    if (matmul.a().type() == v1::F32 || matmul.a().type() == v1::C64) {
      barred = CUBLASLT_NUMERICAL_IMPL_FLAGS_INPUT_16F | CUBLASLT_NUMERICAL_IMPL_FLAGS_INPUT_16BF |
               (matmul.allow_tf32() ? 0 : CUBLASLT_NUMERICAL_IMPL_FLAGS_INPUT_TF32);
    }
    return caps.alignment_bytes <= matmul.alignment_bytes() && (caps.numerical_flags & barred) == 0;
  }

  std::optional<v1::Candidate> Try(int64_t id, const Knobs& knobs) const {
    const auto caps = usable_.find(static_cast<int>(id));
    if (caps == usable_.end()) return std::nullopt;
    cublasLtMatmulAlgo_t algo = caps->second.algo;
    if (!SetKnobs(knobs, algo).ok()) return std::nullopt;
    const absl::StatusOr<uint64_t> workspace = CheckAlgo(context_.handle, descriptors_, algo);
    if (!workspace.ok()) return std::nullopt;

    v1::Candidate candidate;
    *candidate.mutable_algorithm() = MakeAlgorithm(id, knobs, *workspace);
    candidate.set_description(Describe(candidate.algorithm()));
    // Two of the schemes keep partial sums in D's type.
    const v1::Matmul& matmul = descriptors_.matmul();
    const int64_t scheme = knobs.at(kLtReduction);
    candidate.set_reduced_precision((scheme == CUBLASLT_REDUCTION_SCHEME_INPLACE ||
                                     scheme == CUBLASLT_REDUCTION_SCHEME_OUTPUT_TYPE) &&
                                    TypeBytes(matmul.d().type()) <
                                        TypeBytes(matmul.compute_type()));
    candidate.set_transform(
        (caps->second.numerical_flags & CUBLASLT_NUMERICAL_IMPL_FLAGS_GAUSSIAN) != 0);
    return candidate;
  }

  void AddSeed(v1::Candidate candidate) {
    Seed seed{static_cast<int>(candidate.algorithm().algo_id()), KnobsOf(candidate.algorithm())};
    if (Emit({std::move(candidate)}) > 0) seeds_.push_back(std::move(seed));
  }

  // Every tile, stage count and custom option, unsplit, with the first small cluster that suits it.
  absl::Status SweepKernels() {
    std::vector<int64_t> clusters = {CUBLASLT_CLUSTER_SHAPE_AUTO};
    if (context_.compute_capability >= 90) {
      clusters.insert(clusters.end(), {CUBLASLT_CLUSTER_SHAPE_1x1x1, CUBLASLT_CLUSTER_SHAPE_2x1x1,
                                       CUBLASLT_CLUSTER_SHAPE_1x2x1});
    }
    const Knobs plain = {{kLtSplitK, 1}, {kLtReduction, 0}, {kLtSwizzle, 0}, {kLtInnerShape, 0}};
    for (const int id : id_order_) {
      const Capabilities& caps = usable_.at(id);
      if (!Sweepable(caps)) continue;
      KnobSpace space;
      space.Add(kLtStages, caps.stages);
      space.Add(kLtCustomOption, caps.custom_options);
      std::vector<std::vector<Seed>> found(caps.tiles.size());
      RETURN_IF_ERROR(ForEach(caps.tiles.size(), [&](size_t tile) {
        std::vector<v1::Candidate> candidates;
        for (int64_t point = 0; point < space.size() && InTime(); ++point) {
          for (const int64_t cluster : clusters) {
            const Knobs knobs = Overlay(space.At(point, plain),
                                        {{kLtTile, caps.tiles[tile]}, {kLtClusterShape, cluster}});
            std::optional<v1::Candidate> candidate = Try(id, knobs);
            if (!candidate) continue;
            candidates.push_back(*std::move(candidate));
            found[tile].push_back({id, knobs});
            break;
          }
        }
        Emit(std::move(candidates));
      }));
      for (std::vector<Seed>& part : found) std::ranges::move(part, std::back_inserter(seeds_));
    }
    return absl::OkStatus();
  }

  std::vector<Axis> AxesOf(const Seed& seed) const {
    const Capabilities& caps = usable_.at(seed.id);
    std::vector<Axis> axes(1, Axis{{{kLtSplitK, 1}, {kLtReduction, 0}}});
    for (const int64_t splits : kSplits) {
      if (!caps.splits_k || descriptors_.matmul().k() < splits * kShortestSlice) break;
      for (const int64_t scheme :
           {CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE, CUBLASLT_REDUCTION_SCHEME_INPLACE,
            CUBLASLT_REDUCTION_SCHEME_OUTPUT_TYPE}) {
        if ((caps.reduction_mask & scheme) != 0)
          axes[0].push_back({{kLtSplitK, splits}, {kLtReduction, scheme}});
      }
    }
    if (caps.swizzles) axes.push_back(Enumerate(kLtSwizzle, 2));
    // No capability covers these two. An id that takes a meaningless value ignores the knob, and
    // its sweep would time one kernel many times over.
    const auto heeds = [&](LtKnob knob) {
      return !Try(seed.id, Overlay(seed.knobs, {{knob, 255}}));
    };
    if (context_.compute_capability >= 90 && heeds(kLtClusterShape)) {
      axes.push_back(Enumerate(kLtClusterShape, CUBLASLT_CLUSTER_SHAPE_END));
    }
    if (heeds(kLtInnerShape))
      axes.push_back(Enumerate(kLtInnerShape, CUBLASLT_MATMUL_INNER_SHAPE_END));
    return axes;
  }

  void VaryEachAxis(Seed& seed) {
    std::vector<v1::Candidate> found;
    seed.axes = AxesOf(seed);
    for (Axis& axis : seed.axes) {
      std::erase_if(axis, [&](const Knobs& change) {
        std::optional<v1::Candidate> candidate = Try(seed.id, Overlay(seed.knobs, change));
        if (!candidate) return true;
        found.push_back(*std::move(candidate));
        return false;
      });
    }
    std::erase_if(seed.axes, [](const Axis& axis) { return axis.empty(); });
    Emit(std::move(found));
  }

  void VaryAllAxes(const Seed& seed) {
    KnobSpace choices;
    for (int64_t axis = 0; axis < std::ssize(seed.axes); ++axis) {
      std::vector<int64_t> alternatives(seed.axes[axis].size());
      std::iota(alternatives.begin(), alternatives.end(), 0);
      choices.Add(axis, std::move(alternatives));
    }
    std::vector<v1::Candidate> found;
    for (int64_t point = 0; point < choices.size() && InTime(); ++point) {
      Knobs knobs = seed.knobs;
      for (const auto& [axis, choice] : choices.At(point))
        knobs = Overlay(std::move(knobs), seed.axes[axis][choice]);
      if (std::optional<v1::Candidate> candidate = Try(seed.id, knobs))
        found.push_back(*std::move(candidate));
    }
    Emit(std::move(found));
  }

  absl::Status ForEach(size_t tasks, const std::function<void(size_t)>& body) {
    return ParallelFor(tasks, options_.threads, [&](int /*thread*/, size_t task) {
      context_.enter_thread();
      if (InTime()) body(task);
      return absl::OkStatus();
    });
  }

  bool InTime() {
    if (absl::Now() >= options_.deadline || static_cast<double>(emitted_) >= most_)
      cut_short_ = true;
    return !cut_short_;
  }

  // Returns how many were new.
  size_t Emit(std::vector<v1::Candidate> candidates) {
    const std::lock_guard lock(mutex_);
    std::erase_if(candidates, [&](const v1::Candidate& c) {
      return !seen_.insert(IdentityOf(c.algorithm())).second;
    });
    const size_t count = candidates.size();
    emitted_ += count;
    if (count > 0) sink_(std::move(candidates));
    return count;
  }

  // A split count of 0 means 1.
  static std::string IdentityOf(v1::AlgorithmProto algorithm) {
    int64_t& splits = (*algorithm.mutable_tuning_knobs())[kLtSplitK];
    if (splits == 0) splits = 1;
    return AlgorithmKey(algorithm);
  }

  const Descriptors& descriptors_;
  const Context& context_;
  const ListOptions& options_;
  const CandidateSink& sink_;
  const double most_;
  std::map<int, Capabilities> usable_;
  // Those that the heuristics like come first.
  std::vector<int> id_order_;
  std::vector<Seed> seeds_;
  std::atomic<bool> cut_short_ = false;
  std::atomic<size_t> emitted_ = 0;
  std::mutex mutex_;
  absl::flat_hash_set<std::string> seen_;
};

}  // namespace

absl::StatusOr<bool> ListCandidates(const Descriptors& descriptors, const Context& context,
                                    const ListOptions& options, const CandidateSink& sink) {
  return Lister(descriptors, context, options, sink).Run();
}

}  // namespace autotune::cublaslt
