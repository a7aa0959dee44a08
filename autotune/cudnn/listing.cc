#include "autotune/cudnn/listing.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <map>
#include <mutex>
#include <optional>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "autotune/base/parallel.h"
#include "autotune/cudnn/explorer.h"
#include "autotune/problem/knob_space.h"

namespace autotune::cudnn {
namespace {

// The first stage pins these at their minimum, and the second widens them for its survivors. Valid
// configs are sparse, so this finds what the whole product does in a tenth of the tries.
constexpr std::array kSecondStageKnobs = {CUDNN_KNOB_TYPE_SPLIT_K_SLC, CUDNN_KNOB_TYPE_SPLIT_K_BUF,
                                          CUDNN_KNOB_TYPE_TILE_CGA_M, CUDNN_KNOB_TYPE_TILE_CGA_N};

std::vector<int64_t> ValuesOf(const KnobRange& range) {
  std::vector<int64_t> values;
  const int64_t step = std::max<int64_t>(range.step, 1);
  const bool counts =
      range.type == CUDNN_KNOB_TYPE_SPLIT_K_SLC || (range.maximum - range.minimum) / step > 1000;
  const int64_t last = range.type == CUDNN_KNOB_TYPE_SPLIT_K_BUF
                           ? std::min<int64_t>(range.maximum, 2)
                           : range.maximum;
  for (int64_t value = range.minimum; value <= last;) {
    values.push_back(value);
    value = counts && value > 0
                ? static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(value) + 1))
                : value + step;
  }
  return values;
}

struct EngineSpace {
  int64_t index;
  KnobSpace first_stage;
  KnobSpace second_stage;
};

class Lister {
 public:
  Lister(const v1::Convolution& conv, const std::function<absl::StatusOr<Graph>()>& make_graph,
         const ListOptions& options, const CandidateSink& sink)
      : conv_(conv),
        make_graph_(make_graph),
        options_(options),
        sink_(sink),
        explorers_(options.threads) {}

  absl::StatusOr<bool> Run() {
    ASSIGN_OR_RETURN(Explorer* const explorer, ExplorerOf(0));
    RETURN_IF_ERROR(ListSuggestions(*explorer));
    if (options_.effort == v1::EFFORT_QUICK) return true;

    ASSIGN_OR_RETURN(const int64_t count, explorer->graph().descriptor().Get<int64_t>(
                                              CUDNN_ATTR_OPERATIONGRAPH_ENGINE_GLOBAL_COUNT));
    for (int64_t index = 0; index < count; ++index) Enlist(index);
    std::vector<EngineSpace> precompiled;
    std::vector<EngineSpace> compiled;
    for (const int64_t index : engine_order_) {
      const Engine* engine = explorer->Find(index);
      if (engine == nullptr) continue;
      ASSIGN_OR_RETURN(EngineSpace space, SpaceOf(*engine));
      (engine->Has(CUDNN_BEHAVIOR_NOTE_RUNTIME_COMPILATION) ? compiled : precompiled)
          .push_back(std::move(space));
    }
    ASSIGN_OR_RETURN(const std::vector<Task> survivors, Sweep(FirstStage(precompiled, 512)));
    RETURN_IF_ERROR(Sweep(survivors).status());
    // Each of these takes seconds to compile, so they get no second stage.
    RETURN_IF_ERROR(Sweep(FirstStage(compiled, 16)).status());
    return !cut_short_;
  }

 private:
  // Points [begin, end) of `space`, laid over `base`.
  struct Task {
    const EngineSpace* engine;
    const KnobSpace* space;
    Knobs base;
    int64_t begin;
    int64_t end;
  };

  absl::StatusOr<Explorer*> ExplorerOf(int thread) {
    std::unique_ptr<Explorer>& explorer = explorers_[thread];
    if (explorer == nullptr) {
      ASSIGN_OR_RETURN(Graph graph, make_graph_());
      explorer = std::make_unique<Explorer>(conv_, std::move(graph));
    }
    return explorer.get();
  }

  void Enlist(int64_t index) {
    if (std::ranges::count(engine_order_, index) == 0) engine_order_.push_back(index);
  }

  absl::Status ListSuggestions(Explorer& explorer) {
    for (const auto mode : {CUDNN_HEUR_MODE_A, CUDNN_HEUR_MODE_B, CUDNN_HEUR_MODE_FALLBACK}) {
      const auto suggestions = Suggestions(explorer.graph(), mode);
      if (absl::IsUnimplemented(suggestions.status())) continue;
      RETURN_IF_ERROR(suggestions.status());
      for (const v1::AlgorithmProto& algorithm : *suggestions) {
        if (seen_.contains(AlgorithmKey(algorithm))) continue;
        // Rebuilt from index and knobs, as the caller will rebuild it.
        std::optional<v1::Candidate> candidate =
            explorer.Try(algorithm.algo_id(), KnobsOf(algorithm));
        if (!candidate) continue;
        candidate->set_heuristic_rank(static_cast<int>(seen_.size()));
        Enlist(algorithm.algo_id());
        Emit({*std::move(candidate)});
      }
    }
    return absl::OkStatus();
  }

  static absl::StatusOr<EngineSpace> SpaceOf(const Engine& engine) {
    ASSIGN_OR_RETURN(const std::vector<KnobRange> ranges, engine.KnobRanges());
    EngineSpace space{engine.index()};
    for (const KnobRange& range : ranges) {
      const bool second = std::ranges::count(kSecondStageKnobs, range.type) > 0;
      space.first_stage.Add(range.type, second ? std::vector{range.minimum} : ValuesOf(range));
      if (second) space.second_stage.Add(range.type, ValuesOf(range));
    }
    return space;
  }

  static std::vector<Task> FirstStage(const std::vector<EngineSpace>& engines, int64_t chunk) {
    std::vector<Task> tasks;
    for (const EngineSpace& engine : engines) {
      const int64_t size = engine.first_stage.size();
      const int64_t step = std::max(chunk, size / 10'000);
      for (int64_t begin = 0; begin < size; begin += step) {
        tasks.push_back({&engine, &engine.first_stage, {}, begin, std::min(begin + step, size)});
      }
    }
    return tasks;
  }

  // Returns the second-stage tasks of the valid configs, in the order of `tasks`.
  absl::StatusOr<std::vector<Task>> Sweep(const std::vector<Task>& tasks) {
    std::vector<std::vector<Task>> next(tasks.size());
    RETURN_IF_ERROR(
        ParallelFor(tasks.size(), options_.threads, [&](int thread, size_t i) -> absl::Status {
          const Task& task = tasks[i];
          ASSIGN_OR_RETURN(Explorer* const explorer, ExplorerOf(thread));
          std::vector<v1::Candidate> found;
          for (int64_t point = task.begin; point < task.end && InTime(); ++point) {
            const Knobs knobs = task.space->At(point, task.base);
            std::optional<v1::Candidate> candidate = explorer->Try(task.engine->index, knobs);
            if (!candidate) continue;
            found.push_back(*std::move(candidate));
            // Point 0 of the second stage is the survivor itself.
            next[i].push_back({task.engine, &task.engine->second_stage, knobs, 1,
                               task.engine->second_stage.size()});
          }
          Emit(std::move(found));
          return absl::OkStatus();
        }));
    std::vector<Task> survivors;
    for (std::vector<Task>& part : next) std::ranges::move(part, std::back_inserter(survivors));
    return survivors;
  }

  bool InTime() {
    if (absl::Now() >= options_.deadline) cut_short_ = true;
    return !cut_short_;
  }

  void Emit(std::vector<v1::Candidate> candidates) {
    const std::lock_guard lock(mutex_);
    std::erase_if(candidates, [&](const v1::Candidate& c) {
      return !seen_.insert(AlgorithmKey(c.algorithm())).second;
    });
    if (!candidates.empty()) sink_(std::move(candidates));
  }

  const v1::Convolution& conv_;
  const std::function<absl::StatusOr<Graph>()>& make_graph_;
  const ListOptions& options_;
  const CandidateSink& sink_;
  std::vector<std::unique_ptr<Explorer>> explorers_;
  // Those that the heuristics like come first.
  std::vector<int64_t> engine_order_;
  std::atomic<bool> cut_short_ = false;
  std::mutex mutex_;
  absl::flat_hash_set<std::string> seen_;
};

}  // namespace

absl::StatusOr<bool> ListCandidates(const v1::Convolution& conv,
                                    const std::function<absl::StatusOr<Graph>()>& make_graph,
                                    const ListOptions& options, const CandidateSink& sink) {
  return Lister(conv, make_graph, options, sink).Run();
}

}  // namespace autotune::cudnn
