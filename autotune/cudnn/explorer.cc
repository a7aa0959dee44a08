#include "autotune/cudnn/explorer.h"

namespace autotune::cudnn {
namespace {

absl::StatusOr<int64_t> PlanWorkspace(const Engine& engine, const Descriptor& config) {
  ASSIGN_OR_RETURN(const Descriptor plan, engine.MakePlan(config));
  return plan.Get<int64_t>(CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE);
}

}  // namespace

bool IsUnnotedTransform(const v1::Convolution& conv, int64_t engine) {
  return conv.direction() == v1::Convolution::BACKWARD_FILTER && engine == 17;
}

Engine* Explorer::Find(int64_t index) {
  const auto [entry, is_new] = engines_.try_emplace(index);
  std::optional<Engine>& engine = entry->second;
  if (is_new) {
    absl::StatusOr<Engine> made = Engine::Create(graph_, index);
    if (Made(made) && Admissible(*made)) engine = *std::move(made);
  }
  return engine ? &*engine : nullptr;
}

std::optional<v1::Candidate> Explorer::Try(int64_t index, const Knobs& knobs) {
  Engine* engine = Find(index);
  if (engine == nullptr) return std::nullopt;
  const std::optional<Descriptor> config = engine->Configure(knobs);
  if (!config) return std::nullopt;
  const bool compiled = engine->Has(CUDNN_BEHAVIOR_NOTE_RUNTIME_COMPILATION);
  const absl::StatusOr<int64_t> workspace =
      compiled ? config->Get<int64_t>(CUDNN_ATTR_ENGINECFG_WORKSPACE_SIZE)
               : PlanWorkspace(*engine, *config);
  if (!Made(workspace) || *workspace < 0) return std::nullopt;

  v1::Candidate candidate;
  *candidate.mutable_algorithm() = MakeAlgorithm(index, knobs, *workspace);
  candidate.set_description(Describe(index, knobs));
  candidate.set_nondeterministic(engine->Has(CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC));
  candidate.set_reduced_precision(engine->Has(CUDNN_NUMERICAL_NOTE_REDUCED_PRECISION_REDUCTION));
  candidate.set_transform(engine->Has(CUDNN_NUMERICAL_NOTE_FFT) ||
                          engine->Has(CUDNN_NUMERICAL_NOTE_WINOGRAD) ||
                          IsUnnotedTransform(conv_, index));
  candidate.set_runtime_compiled(compiled);
  return candidate;
}

// There is no note for TF32: on f32 data, tensor cores mean it. Engines that convert their inputs
// down go further, to f16, which no problem allows.
bool Explorer::Admissible(const Engine& engine) const {
  if (engine.Has(CUDNN_NUMERICAL_NOTE_DOWN_CONVERT_INPUTS)) return false;
  return conv_.input().type() != v1::F32 || conv_.allow_tf32() ||
         !engine.Has(CUDNN_NUMERICAL_NOTE_TENSOR_CORE);
}

}  // namespace autotune::cudnn
