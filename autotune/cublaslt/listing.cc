#include "autotune/cublaslt/listing.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <map>
#include <numeric>
#include <optional>
#include <set>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/hash/hash.h"
#include "autotune/base/mutex.h"
#include "autotune/base/parallel.h"
#include "autotune/base/status.h"
#include "autotune/cublaslt/explorer.h"
#include "autotune/cublaslt/space.h"
#include "autotune/cublaslt/variants.h"
#include "autotune/operations/matmul/matmul.h"
#include "autotune/problem/data_type.h"
#include "autotune/problem/knob_space.h"

namespace autotune::cublaslt {
namespace {

constexpr uint64_t kMiB = 1 << 20;
constexpr std::array<uint64_t, 4> kOtherWorkspaceLimits = {0, kMiB, 4 * kMiB, 1024 * kMiB};
// Each candidate takes memory in the daemon.
constexpr size_t kMostCandidates = 2'000'000;

// An id with more custom options than this has them walked, outward from the known ones. The walk
// pauses for the variants each time that it has found kOptionsPerWalk valid ones.
constexpr int64_t kMostOptionsSwept = 1024;
constexpr int kOptionsPerWalk = 16;
// Each tile gets its first options before any gets the next.
constexpr int64_t kOptionsTogether = 8;

bool StridesAreAligned(const v1::Matmul& matmul, int64_t alignment_bytes) {
  return std::ranges::all_of(
      std::array{Operand::kA, Operand::kB, Operand::kC, Operand::kD}, [&](Operand operand) {
        const v1::Matmul::Matrix& matrix = MatrixOf(matmul, operand);
        const int64_t stride = std::gcd(matrix.leading_dimension(), matrix.batch_stride());
        return stride * TypeBytes(matrix.type()) % std::max<int64_t>(alignment_bytes, 1) == 0;
      });
}

// A split count of 0 means 1.
size_t FingerprintOf(const v1::AlgorithmProto& algorithm) {
  Knobs knobs = KnobsOf(algorithm);
  if (knobs[kLtSplitK] == 0) knobs[kLtSplitK] = 1;
  return absl::HashOf(algorithm.algo_id(), knobs);
}

// variants.h explains the words kernel, shape and variant.
class Lister {
 public:
  Lister(const Descriptors& descriptors, const Context& context, const ListOptions& options,
         const CandidateSink& sink)
      : matmul_(descriptors.matmul()),
        explorer_(descriptors, context),
        types_(descriptors.types()),
        context_(context),
        options_(options),
        sink_(sink) {}

  absl::StatusOr<bool> Run() {
    RETURN_IF_ERROR(ListSuggestions());
    RETURN_IF_ERROR(ListHints());
    if (options_.effort == v1::EFFORT_QUICK) return true;
    RETURN_IF_ERROR(ListSuggestionsOfEachId());
    finder_.emplace(explorer_, matmul_.k(), context_.compute_capability >= 90, suggested_);

    // The neighbours of what the library likes are the most promising of all.
    RETURN_IF_ERROR(ForEach(suggested_.size(), [&](size_t i) {
      const auto knob = [&](LtKnob which) { return KnobOr(suggested_[i], which, 0); };
      ListKernel(suggested_[i].algo_id(),
                 PlainKernel(knob(kLtTile), knob(kLtStages), knob(kLtCustomOption)));
    }));
    for (const auto which : {&Tiles::fitting, &Tiles::oversized}) {
      for (const int64_t id : ids_) {
        const Capabilities* caps = explorer_.Sweepable(id);
        if (caps != nullptr && caps->custom_options <= kMostOptionsSwept)
          RETURN_IF_ERROR(SweepTiles(*caps, TilesOf(*caps).*which));
      }
    }
    std::map<int64_t, OptionWalk> walks = StartWalks();
    for (bool walking = true; walking && InTime();) {
      walking = false;
      for (auto& [id, walk] : walks) walking |= Walk(*explorer_.Sweepable(id), walk);
      RETURN_IF_ERROR(ListVariants());
    }
    return !cut_short_ && !explorer_.missed_any();
  }

 private:
  absl::Status ListSuggestions() {
    const uint64_t xla_limit = (context_.compute_capability >= 90 ? 32 : 4) * kMiB;
    // XLA states no alignment, so a less aligned problem has no place in its list.
    if (matmul_.alignment_bytes() == kMatmulAlignmentCap) {
      ASSIGN_OR_RETURN(const Descriptors as_xla, Descriptors::Create(matmul_));
      Rank(explorer_.Suggest({.workspace_limit = xla_limit, .descriptors = &as_xla})
               .value_or(std::vector<v1::AlgorithmProto>()),
           xla_limit);
    }
    // The first list may hold reduced-precision splits alone, so the second bars them.
    std::vector<Explorer::Query> queries = {{xla_limit},
                                            {xla_limit, CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE}};
    for (const uint64_t limit : kOtherWorkspaceLimits) queries.push_back({limit});
    for (const Explorer::Query& query : queries) {
      ASSIGN_OR_RETURN(const auto algorithms, explorer_.Suggest(query));
      Rank(algorithms, std::nullopt);
    }
    return absl::OkStatus();
  }

  void Rank(const std::vector<v1::AlgorithmProto>& algorithms, std::optional<uint64_t> xla_limit) {
    for (int position = 0; position < std::ssize(algorithms); ++position) {
      const v1::AlgorithmProto& algorithm = algorithms[position];
      Enlist(algorithm.algo_id());
      auto valid = explorer_.Try(algorithm.algo_id(), KnobsOf(algorithm));
      if (!valid) continue;
      v1::Candidate& candidate = valid->candidate;
      candidate.set_heuristic_rank(static_cast<int>(suggested_.size()));
      if (xla_limit) {
        candidate.mutable_xla_position()->set_index(position);
        candidate.mutable_xla_position()->set_workspace_limit_bytes(*xla_limit);
      }
      if (Emit({std::move(candidate)})) suggested_.push_back(algorithm);
    }
  }

  // AlgoCheck does not vouch for the alignment or the numerics, and a hint may be served unchecked.
  absl::Status ListHints() {
    if (options_.hints.empty()) return absl::OkStatus();
    ASSIGN_OR_RETURN(const std::vector<int> ids, AlgorithmIds(context_.handle, types_));
    const Knobs plain = PlainKernel(0, 0, 0);
    for (const v1::AlgorithmProto& hint : options_.hints) {
      const int64_t id = hint.algo_id();
      const Knobs knobs = Overlay(plain, KnobsOf(hint));
      // Raw bytes hold only for the library that suggested them.
      if (std::ranges::count(ids, id) == 0 || knobs.rbegin()->first >= kLtFirstWord) continue;
      Enlist(id);
      const Capabilities* caps = explorer_.Sweepable(id);
      if (caps == nullptr || !StridesAreAligned(matmul_, caps->alignment_bytes) ||
          knobs.at(kLtSplitK) > MostSplits(matmul_.k())) {
        continue;
      }
      if (auto valid = explorer_.Try(id, knobs)) Emit({std::move(valid->candidate)});
    }
    return absl::OkStatus();
  }

  absl::Status ListSuggestionsOfEachId() {
    ASSIGN_OR_RETURN(const std::vector<int> ids, AlgorithmIds(context_.handle, types_));
    for (const int id : ids) Enlist(id);
    for (const int64_t id : ids_) {
      if (!InTime()) break;
      // Many ids have no heuristic of their own, and say so with an error.
      const auto own =
          explorer_.Suggest({.workspace_limit = kOtherWorkspaceLimits.back(), .id = id});
      for (const v1::AlgorithmProto& algorithm : own.value_or(std::vector<v1::AlgorithmProto>())) {
        auto valid = explorer_.Try(algorithm.algo_id(), KnobsOf(algorithm));
        if (valid && Emit({std::move(valid->candidate)})) suggested_.push_back(algorithm);
      }
    }
    return absl::OkStatus();
  }

  void Enlist(int64_t id) {
    if (explorer_.Learn(id)) ids_.push_back(id);
  }

  // Returns the knob's values in the suggestions and the hints that have that id.
  std::set<int64_t> KnownValues(int64_t id, LtKnob knob) const {
    std::set<int64_t> values;
    for (const auto* known : {&suggested_, &options_.hints}) {
      for (const v1::AlgorithmProto& algorithm : *known) {
        if (algorithm.algo_id() == id) values.insert(KnobOr(algorithm, knob, 0));
      }
    }
    return values;
  }

  Tiles TilesOf(const Capabilities& caps) const {
    const std::set<int64_t> liked = KnownValues(caps.id, kLtTile);
    return SortTiles(caps.tiles, {liked.begin(), liked.end()}, matmul_.m(), matmul_.n());
  }

  absl::Status SweepTiles(const Capabilities& caps, const std::vector<int64_t>& tiles) {
    const int64_t rounds = (caps.custom_options + kOptionsTogether - 1) / kOptionsTogether;
    return ForEach(rounds * tiles.size(), [&](size_t task) {
      const int64_t first = static_cast<int64_t>(task / tiles.size()) * kOptionsTogether;
      for (int64_t option = first; option < std::min(first + kOptionsTogether, caps.custom_options);
           ++option) {
        for (const int64_t stages : caps.stages)
          ListKernel(caps.id, PlainKernel(tiles[task % tiles.size()], stages, option));
      }
    });
  }

  std::map<int64_t, OptionWalk> StartWalks() const {
    std::map<int64_t, OptionWalk> walks;
    for (const int64_t id : ids_) {
      const Capabilities* caps = explorer_.Sweepable(id);
      if (caps != nullptr && caps->custom_options > kMostOptionsSwept)
        walks.try_emplace(id, caps->custom_options, KnownValues(id, kLtCustomOption));
    }
    return walks;
  }

  // Goes on until it has found a few valid options, or the walk ends. Returns whether more may
  // follow.
  bool Walk(const Capabilities& caps, OptionWalk& walk) {
    auto [tiles, oversized] = TilesOf(caps);
    tiles.insert(tiles.end(), oversized.begin(), oversized.end());
    for (int valid_options = 0; valid_options < kOptionsPerWalk && InTime();) {
      const std::optional<int64_t> option = walk.Next();
      if (!option) return false;
      bool valid = false;
      for (const int64_t tile : tiles) {
        for (const int64_t stages : caps.stages)
          valid |= ListKernel(caps.id, PlainKernel(tile, stages, *option), /*sparse=*/true);
      }
      if (!valid) continue;
      walk.MarkValid(*option);
      ++valid_options;
    }
    return true;
  }

  // Lists the kernel's shapes, and then their likeliest splits. Returns whether it has any shape.
  bool ListKernel(int64_t id, const Knobs& kernel, bool sparse = false) {
    const Capabilities* caps = explorer_.Sweepable(id);
    if (caps == nullptr) return false;
    std::vector<v1::Candidate> found;
    std::vector<Shape> shapes = finder_->FindShapes(*caps, kernel, sparse, found);
    if (shapes.empty()) return false;
    Emit(std::move(found));
    const MutexLock lock(mutex_);
    if (kernels_.emplace(id, kernel).second) std::ranges::move(shapes, std::back_inserter(shapes_));
    return true;
  }

  // Lists the variants of the shapes that were found since the last call.
  absl::Status ListVariants() {
    std::vector<Shape> shapes;
    if (const MutexLock lock(mutex_); !shapes_.empty()) shapes.swap(shapes_);
    // A split is likelier to help a kernel that leaves part of the GPU idle.
    std::ranges::stable_partition(shapes, [](const Shape& shape) { return shape.waves <= 1; });
    for (const auto find : {&VariantFinder::UsualVariants, &VariantFinder::AllVariants}) {
      RETURN_IF_ERROR(
          ForEach(shapes.size(), [&](size_t i) { Emit(((*finder_).*find)(shapes[i])); }));
    }
    return absl::OkStatus();
  }

  absl::Status ForEach(size_t tasks, const std::function<void(size_t)>& body) {
    return ParallelFor(tasks, options_.threads, [&](int /*thread*/, size_t task) {
      if (!InTime()) return absl::OkStatus();
      context_.enter_thread();
      body(task);
      return absl::OkStatus();
    });
  }

  bool InTime() {
    if (options_.Expired() || emitted_ >= kMostCandidates) cut_short_ = true;
    return !cut_short_;
  }

  // Passes the new candidates to the sink, and returns whether there were any.
  bool Emit(std::vector<v1::Candidate> candidates) {
    const MutexLock lock(mutex_);
    std::erase_if(candidates, [&](const v1::Candidate& c) {
      mutex_.AssumeHeld();
      return !seen_.insert(FingerprintOf(c.algorithm())).second;
    });
    if (candidates.empty()) return false;
    emitted_ += candidates.size();
    sink_(std::move(candidates));
    return true;
  }

  const v1::Matmul& matmul_;
  Explorer explorer_;
  const Types types_;
  const Context& context_;
  const ListOptions& options_;
  const CandidateSink& sink_;
  // The ids that the heuristics like come first.
  std::vector<int64_t> ids_;
  std::vector<v1::AlgorithmProto> suggested_;
  std::optional<VariantFinder> finder_;
  std::atomic<bool> cut_short_ = false;
  std::atomic<size_t> emitted_ = 0;
  // The mutex guards the sink too.
  Mutex mutex_;
  absl::flat_hash_set<size_t> seen_ ABSL_GUARDED_BY(mutex_);
  std::set<std::pair<int64_t, Knobs>> kernels_ ABSL_GUARDED_BY(mutex_);
  // The variants of these shapes are still to be listed.
  std::vector<Shape> shapes_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace

absl::StatusOr<bool> ListCandidates(const Descriptors& descriptors, const Context& context,
                                    const ListOptions& options, const CandidateSink& sink) {
  return Lister(descriptors, context, options, sink).Run();
}

}  // namespace autotune::cublaslt
