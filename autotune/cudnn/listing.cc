#include "autotune/cudnn/listing.h"

#include <algorithm>
#include <atomic>
#include <optional>
#include <set>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "autotune/base/mutex.h"
#include "autotune/base/parallel.h"
#include "autotune/cudnn/explorer.h"
#include "autotune/cudnn/space.h"

namespace autotune::cudnn {
namespace {

// A config that compiles at run time takes this many times as long to try as another.
constexpr int64_t kCompiledCost = 10;
// One task usually tries this many precompiled configs.
constexpr int64_t kTriesPerTask = 1200;
// cuDNN takes about 20 us to refuse a config. So an engine with more kernels than this to try gets
// more than one probe only if the first found nothing. listing_test.cc holds that to brute force.
constexpr int64_t kKernelsProbedOnce = 4096;

class Lister {
 public:
  Lister(const v1::Convolution& conv, const Context& context, const ListOptions& options,
         const CandidateSink& sink)
      : conv_(conv),
        context_(context),
        options_(options),
        sink_(sink),
        explorers_(options.threads) {}

  absl::StatusOr<bool> Run() {
    ASSIGN_OR_RETURN(Explorer* const explorer, ExplorerOf(0));
    RETURN_IF_ERROR(ListSuggestions(*explorer));
    ListHints(*explorer);
    if (options_.effort == v1::EFFORT_FULL) {
      RETURN_IF_ERROR(EnlistEngines(*explorer));
      // The neighbours of what the library likes are the most promising of all.
      RETURN_IF_ERROR(ListVariants(SuggestedKernels()));
      for (const Probes probes : {Probes::kFirst, Probes::kOthers}) {
        ASSIGN_OR_RETURN(const std::vector<Kernel> found, FindKernels(probes));
        RETURN_IF_ERROR(ListVariants(found));
      }
    }
    return !cut_short_ && std::ranges::none_of(explorers_, [](const auto& each) {
      return each != nullptr && each->missed_any();
    });
  }

 private:
  struct SweptEngine {
    int64_t index;
    int64_t cost_of_a_try;
    EngineSpace space;
  };
  // A Kernel is a set of knob values that is valid with some variant.
  struct Kernel {
    const SweptEngine* engine;
    Knobs knobs;
  };
  enum class Probes : uint8_t { kFirst, kOthers };

  absl::StatusOr<Explorer*> ExplorerOf(int thread) {
    context_.enter_thread();
    std::unique_ptr<Explorer>& explorer = explorers_[thread];
    if (explorer == nullptr) {
      ASSIGN_OR_RETURN(Graph graph, Graph::Create(conv_, context_.site));
      explorer = std::make_unique<Explorer>(conv_, std::move(graph));
    }
    return explorer.get();
  }

  absl::Status ListSuggestions(Explorer& explorer) {
    for (const auto mode : {CUDNN_HEUR_MODE_A, CUDNN_HEUR_MODE_B, CUDNN_HEUR_MODE_FALLBACK}) {
      const auto suggestions = Suggestions(explorer.graph(), mode);
      if (absl::IsUnimplemented(suggestions.status())) continue;
      RETURN_IF_ERROR(suggestions.status());
      for (const v1::AlgorithmProto& algorithm : *suggestions) {
        if (const MutexLock lock(mutex_); seen_.contains(AlgorithmKey(algorithm))) continue;
        // The config is rebuilt from index and knobs, as the caller will rebuild it.
        std::optional<v1::Candidate> candidate =
            explorer.Try(algorithm.algo_id(), KnobsOf(algorithm));
        if (!candidate) continue;
        candidate->set_heuristic_rank(static_cast<int>(suggested_.size()));
        suggested_.push_back(algorithm);
        Emit({*std::move(candidate)});
      }
    }
    return absl::OkStatus();
  }

  void ListHints(Explorer& explorer) {
    for (const v1::AlgorithmProto& hint : options_.hints) {
      if (auto candidate = explorer.Try(hint.algo_id(), KnobsOf(hint)))
        Emit({*std::move(candidate)});
    }
  }

  // The engines that are quick to sweep come first, and so the slow builds start early.
  absl::Status EnlistEngines(Explorer& explorer) {
    std::set<int64_t> splits;
    for (const v1::AlgorithmProto& algorithm : suggested_) {
      for (const auto& [knob, value] : algorithm.tuning_knobs()) {
        if (IsSplitCount(knob)) splits.insert(value);
      }
    }
    ASSIGN_OR_RETURN(const int64_t count, explorer.graph().descriptor().Get<int64_t>(
                                              CUDNN_ATTR_OPERATIONGRAPH_ENGINE_GLOBAL_COUNT));
    for (int64_t index = 0; index < count; ++index) {
      const Engine* engine = explorer.Find(index);
      if (engine == nullptr) continue;
      ASSIGN_OR_RETURN(const std::vector<KnobRange> ranges, engine->KnobRanges());
      const bool compiled = engine->Has(CUDNN_BEHAVIOR_NOTE_RUNTIME_COMPILATION);
      engines_.push_back({index, compiled ? kCompiledCost : 1,
                          SpaceOf(ranges, compiled ? std::set<int64_t>() : splits)});
    }
    std::ranges::stable_sort(engines_, {}, [](const SweptEngine& engine) {
      return engine.space.kernels.size() * engine.cost_of_a_try;
    });
    return absl::OkStatus();
  }

  std::vector<Kernel> SuggestedKernels() const {
    std::vector<Kernel> kernels;
    for (const v1::AlgorithmProto& algorithm : suggested_) {
      const auto engine = std::ranges::find(engines_, algorithm.algo_id(), &SweptEngine::index);
      if (engine == engines_.end()) continue;
      Knobs knobs = KnobsOf(algorithm);
      for (const auto& [knob, value] : engine->space.variants.front()) knobs.erase(knob);
      // A suggestion that leaves knobs unset is no point of the space.
      if (knobs.size() == engine->space.kernels.At(0).size()) kernels.push_back({&*engine, knobs});
    }
    return kernels;
  }

  absl::StatusOr<std::vector<Kernel>> FindKernels(Probes which) {
    struct Task {
      const SweptEngine* engine;
      absl::Span<const Knobs> probes;
      int64_t begin;
      int64_t end;
      std::vector<Kernel> found;
    };
    std::vector<Task> tasks;
    for (const SweptEngine& engine : engines_) {
      const absl::Span<const Knobs> all = engine.space.probes;
      const auto probes = which == Probes::kFirst ? all.first(1) : all.subspan(1);
      const int64_t size = engine.space.kernels.size();
      if (probes.empty() || (which == Probes::kOthers && size > kKernelsProbedOnce &&
                             probed_.contains(engine.index))) {
        continue;
      }
      const int64_t step = std::max(kTriesPerTask / engine.cost_of_a_try, size / 10'000);
      for (int64_t begin = 0; begin < size; begin += step) {
        tasks.push_back({&engine, probes, begin, std::min(begin + step, size)});
      }
    }
    RETURN_IF_ERROR(ForEach(tasks.size(), [&](Explorer& explorer, size_t i) {
      Task& task = tasks[i];
      for (int64_t point = task.begin; point < task.end && InTime(); ++point) {
        const Knobs kernel = task.engine->space.kernels.At(point);
        for (const Knobs& probe : task.probes) {
          auto candidate = explorer.Try(task.engine->index, Overlay(kernel, probe));
          if (!candidate) continue;
          Emit({*std::move(candidate)});
          task.found.push_back({task.engine, kernel});
          break;
        }
      }
    }));
    std::vector<Kernel> kernels;
    for (Task& task : tasks) {
      if (!task.found.empty()) probed_.insert(task.engine->index);
      std::ranges::move(task.found, std::back_inserter(kernels));
    }
    return kernels;
  }

  absl::Status ListVariants(std::vector<Kernel> kernels) {
    std::erase_if(kernels, [&](const Kernel& kernel) {
      return !varied_.emplace(kernel.engine->index, kernel.knobs).second;
    });
    return ForEach(kernels.size(), [&](Explorer& explorer, size_t i) {
      const auto& [engine, knobs] = kernels[i];
      std::vector<v1::Candidate> found;
      for (const Knobs& variant : engine->space.variants) {
        if (!InTime()) break;
        auto candidate = explorer.Try(engine->index, Overlay(knobs, variant));
        if (candidate) found.push_back(*std::move(candidate));
      }
      Emit(std::move(found));
    });
  }

  absl::Status ForEach(size_t tasks, const std::function<void(Explorer&, size_t)>& body) {
    return ParallelFor(tasks, options_.threads, [&](int thread, size_t task) -> absl::Status {
      ASSIGN_OR_RETURN(Explorer* const explorer, ExplorerOf(thread));
      body(*explorer, task);
      return absl::OkStatus();
    });
  }

  bool InTime() {
    if (options_.Expired()) cut_short_ = true;
    return !cut_short_;
  }

  void Emit(std::vector<v1::Candidate> candidates) {
    const MutexLock lock(mutex_);
    std::erase_if(candidates, [&](const v1::Candidate& c) {
      mutex_.AssumeHeld();
      return !seen_.insert(AlgorithmKey(c.algorithm())).second;
    });
    if (!candidates.empty()) sink_(std::move(candidates));
  }

  const v1::Convolution& conv_;
  const Context& context_;
  const ListOptions& options_;
  const CandidateSink& sink_;
  std::vector<std::unique_ptr<Explorer>> explorers_;
  std::vector<v1::AlgorithmProto> suggested_;
  std::vector<SweptEngine> engines_;
  // A probe has found kernels in these engines.
  std::set<int64_t> probed_;
  // The variants of these kernels are listed. Each entry starts with the engine's index.
  std::set<std::pair<int64_t, Knobs>> varied_;
  std::atomic<bool> cut_short_ = false;
  // The mutex guards the sink too.
  Mutex mutex_;
  absl::flat_hash_set<std::string> seen_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace

absl::StatusOr<bool> ListCandidates(const v1::Convolution& conv, const Context& context,
                                    const ListOptions& options, const CandidateSink& sink) {
  return Lister(conv, context, options, sink).Run();
}

}  // namespace autotune::cudnn
