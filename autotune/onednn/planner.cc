#include "autotune/onednn/planner.h"

#include <algorithm>
#include <array>
#include <optional>
#include <set>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "autotune/base/status.h"
#include "autotune/onednn/recipe.h"
#include "autotune/onednn/versions.h"
#include "autotune/problem/algorithm.h"
#include "autotune/problem/device.h"
#include "autotune/problem/limits.h"

namespace autotune::onednn {
namespace {

using Layouts = std::array<dnnl::memory::desc, 3>;

// This is the one place where oneDNN's exceptions become a status.
template <typename Body>
auto Catching(const Body& body) -> decltype(body()) {
  try {
    return body();
  } catch (const dnnl::error& error) {
    if (error.status == dnnl_out_of_memory) return absl::ResourceExhaustedError(error.what());
    return CannotRun("oneDNN ", error.what());
  }
}

struct Mode {
  int64_t repack;
  bool winograd;
};

// A Placement is an implementation and the workspace layout of its scratchpad and repacked tensors.
struct Placement {
  Placement(const Recipe& recipe, const dnnl::primitive_desc& implementation)
      : name(implementation.impl_info_str()), scratchpad(implementation.scratchpad_desc()) {
    bytes = static_cast<int64_t>(scratchpad.get_size());
    for (size_t i = 0; i < layouts.size(); ++i) {
      layouts[i] = implementation.query_md(dnnl::query::exec_arg_md, recipe.arguments[i].id);
      if (layouts[i] == recipe.arguments[i].as_given) continue;
      offsets[i] = RoundUp(bytes, verify::Device::kAlignment);
      bytes =
          RoundUp(bytes, verify::Device::kAlignment) + static_cast<int64_t>(layouts[i].get_size());
    }
  }

  std::string name;
  dnnl::memory::desc scratchpad;
  Layouts layouts;
  std::array<std::optional<int64_t>, 3> offsets;
  int64_t bytes = 0;
};

class OneDnnPlan : public Plan {
 public:
  OneDnnPlan(const dnnl::engine& engine, Recipe recipe, const dnnl::primitive_desc& implementation)
      : engine_(engine),
        stream_(engine),
        recipe_(std::move(recipe)),
        placement_(recipe_, implementation),
        primitive_(implementation) {}

  uint64_t WorkspaceBytes() const override { return placement_.bytes; }

  absl::Status Launch(const Buffers& buffers) override {
    return Catching([&] {
      if (buffers != bound_) Bind(buffers);
      for (const Step& step : steps_) step.primitive.execute(stream_, step.arguments);
      stream_.wait();
      return absl::OkStatus();
    });
  }

 private:
  struct Step {
    dnnl::primitive primitive;
    std::unordered_map<int, dnnl::memory> arguments;
  };

  static Step Copy(const dnnl::memory& from, const dnnl::memory& to) {
    return {dnnl::reorder(from, to), {{DNNL_ARG_FROM, from}, {DNNL_ARG_TO, to}}};
  }

  void Bind(const Buffers& buffers) {
    bound_ = {};
    steps_.clear();
    auto* workspace = static_cast<uint8_t*>(buffers.workspace);
    Step main{primitive_, {{DNNL_ARG_SCRATCHPAD, {placement_.scratchpad, engine_, workspace}}}};
    if (buffers.tensors[kBias] != nullptr) {
      main.arguments[BiasArgument(recipe_)] = {recipe_.bias, engine_, buffers.tensors[kBias]};
    }
    std::optional<Step> unpack;
    for (size_t i = 0; i < recipe_.arguments.size(); ++i) {
      const Argument& argument = recipe_.arguments[i];
      const dnnl::memory given(argument.as_given, engine_, buffers.tensors[argument.slot]);
      dnnl::memory& used = main.arguments[argument.id] = given;
      if (const std::optional<int64_t> offset = placement_.offsets[i]) {
        used = {placement_.layouts[i], engine_, workspace + *offset};
        if (argument.slot == kOut) {
          unpack = Copy(used, given);
        } else {
          steps_.push_back(Copy(given, used));
        }
      }
      if (argument.slot == kOut && recipe_.side_scale != 0) {
        steps_.push_back(Copy({recipe_.side, engine_, buffers.tensors[kSide]}, used));
      }
    }
    steps_.push_back(std::move(main));
    if (unpack) steps_.push_back(*std::move(unpack));
    bound_ = buffers;
  }

  dnnl::engine engine_;
  dnnl::stream stream_;
  Recipe recipe_;
  Placement placement_;
  dnnl::primitive primitive_;
  Buffers bound_;
  std::vector<Step> steps_;
};

class OneDnnPlanner : public Planner {
 public:
  explicit OneDnnPlanner(Recipe recipe) : recipe_(std::move(recipe)) {}

  absl::StatusOr<bool> List(const ListOptions& options, const CandidateSink& sink) override {
    return Catching([&]() -> absl::StatusOr<bool> {
      // The first mode is how oneDNN is normally called, and its list is the library's own order.
      const std::vector<Mode> modes =
          recipe_.kind == Kind::kMatmul
              ? std::vector<Mode>{{0, false}, {1, false}, {2, false}}
              : std::vector<Mode>{{1, false}, {2, false}, {0, false}, {1, true}, {2, true}};
      std::vector<Placement> seen;
      for (const Mode& mode : modes) {
        if (seen.empty() || options.effort == v1::EFFORT_FULL) {
          sink(ListMode(mode, seen));
        } else {
          sink(ListHinted(mode, options.hints, seen));
        }
      }
      if (seen.empty())
        return CannotRun("oneDNN has no implementation for these types on this CPU");
      return true;
    });
  }

  absl::StatusOr<std::unique_ptr<Plan>> Build(const v1::AlgorithmProto& algorithm) override {
    return Catching([&]() -> absl::StatusOr<std::unique_ptr<Plan>> {
      std::unique_ptr<Plan> plan;
      Visit({KnobOr(algorithm, kRepack, 0), KnobOr(algorithm, kWinograd, 0) != 0},
            [&](const dnnl::primitive_desc& implementation, int position) {
              if (position == algorithm.algo_id())
                plan = std::make_unique<OneDnnPlan>(engine_, recipe_, implementation);
              return plan == nullptr;
            });
      if (plan == nullptr)
        return CannotRun("oneDNN has no implementation ", AlgorithmKey(algorithm));
      return plan;
    });
  }

 private:
  void Visit(const Mode& mode, const Visitor& visit) const {
    Layouts layouts;
    for (size_t i = 0; i < layouts.size(); ++i) {
      const bool repack = mode.repack == 2 || (mode.repack == 1 && i == Recipe::kWeights);
      layouts[i] = repack ? recipe_.arguments[i].any_layout : recipe_.arguments[i].as_given;
    }
    ForEachImplementation(engine_, recipe_, layouts, mode.winograd, visit);
  }

  // Winograd's layouts can be reached from only a few others.
  bool CanRepack(const Placement& placement) const {
    for (size_t i = 0; i < placement.layouts.size(); ++i) {
      std::pair ends(recipe_.arguments[i].as_given, placement.layouts[i]);
      if (recipe_.arguments[i].slot == kOut) std::swap(ends.first, ends.second);
      if (placement.offsets[i] &&
          !dnnl::reorder::primitive_desc(engine_, ends.first, engine_, ends.second, {}, true))
        return false;
    }
    return true;
  }

  std::vector<v1::Candidate> ListMode(const Mode& mode, std::vector<Placement>& seen) const {
    const bool ranked = seen.empty();
    std::vector<v1::Candidate> candidates;
    Visit(mode, [&](const dnnl::primitive_desc& implementation, int position) {
      const Placement placement(recipe_, implementation);
      // The reference code takes any layout and none makes it fast, so it is listed as given only.
      const bool needless =
          absl::StartsWith(placement.name, "ref") && mode.repack != 0 && !seen.empty();
      const auto same = [&](const Placement& other) {
        return other.name == placement.name && other.layouts == placement.layouts;
      };
      if (needless || std::ranges::any_of(seen, same) || !CanRepack(placement)) return true;
      seen.push_back(placement);
      v1::Candidate& candidate = candidates.emplace_back();
      *candidate.mutable_algorithm() = MakeAlgorithm(
          position, {{kRepack, mode.repack}, {kWinograd, mode.winograd ? 1 : 0}}, placement.bytes);
      const bool data = placement.offsets[Recipe::kData] || placement.offsets[Recipe::kResult];
      const char* weights = placement.offsets[Recipe::kWeights] ? ", weights repacked" : "";
      candidate.set_description(placement.name + (data ? ", data repacked" : weights));
      candidate.set_transform(mode.winograd);
      if (ranked) candidate.set_heuristic_rank(static_cast<int>(candidates.size()) - 1);
      return true;
    });
    return candidates;
  }

  std::vector<v1::Candidate> ListHinted(const Mode& mode,
                                        const std::vector<v1::AlgorithmProto>& hints,
                                        std::vector<Placement>& seen) const {
    const Knobs knobs = {{kRepack, mode.repack}, {kWinograd, mode.winograd ? 1 : 0}};
    std::set<int64_t> ids;
    for (const v1::AlgorithmProto& hint : hints) {
      if (KnobsOf(hint) == knobs) ids.insert(hint.algo_id());
    }
    if (ids.empty()) return {};
    std::vector<v1::Candidate> candidates = ListMode(mode, seen);
    std::erase_if(candidates,
                  [&](const auto& c) { return !ids.contains(c.algorithm().algo_id()); });
    return candidates;
  }

  dnnl::engine engine_{dnnl::engine::kind::cpu, 0};
  Recipe recipe_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Planner>> OpenPlanner(const Problem& problem) {
  return Catching([&]() -> absl::StatusOr<std::unique_ptr<Planner>> {
    // A cache hit makes oneDNN 2's iterator lose its place, so that positions would shift.
    dnnl::set_primitive_cache_capacity(0);
    ASSIGN_OR_RETURN(Recipe recipe, RecipeFor(problem));
    return std::make_unique<OneDnnPlanner>(std::move(recipe));
  });
}

void AddLibraryTo(v1::Device& device) {
  const dnnl::version_t& version = *dnnl::version();
  AddLibrary(device, kOneDnn, version.major, version.minor, version.patch);
}

}  // namespace autotune::onednn
