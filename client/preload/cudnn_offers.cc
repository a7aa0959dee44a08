#include "client/preload/cudnn_offers.h"

#include <algorithm>
#include <optional>
#include <ranges>

#include "client/preload/program_settings.h"

namespace autotune::preload {
namespace {

std::vector<void*> RawOf(const std::vector<OwnDescriptor>& descriptors) {
  std::vector<void*> raw(descriptors.size());
  std::ranges::transform(descriptors, raw.begin(), &OwnDescriptor::get);
  return raw;
}

std::vector<OwnDescriptor> ResultsOf(cudnnBackendDescriptor_t heuristic) {
  int64_t count = 0;
  void** none = nullptr;
  if (!Get(heuristic, CUDNN_ATTR_ENGINEHEUR_RESULTS, CUDNN_TYPE_BACKEND_DESCRIPTOR, none, count))
    return {};
  std::vector<OwnDescriptor> configs(count);
  for (OwnDescriptor& config : configs) config = MakeDescriptor(CUDNN_BACKEND_ENGINECFG_DESCRIPTOR);
  std::vector<void*> raw = RawOf(configs);
  if (!Get(heuristic, CUDNN_ATTR_ENGINEHEUR_RESULTS, CUDNN_TYPE_BACKEND_DESCRIPTOR, raw.data(),
           count))
    return {};
  configs.resize(std::min<size_t>(count, configs.size()));
  return configs;
}

// Returns null if cuDNN does not give the config's engine.
OwnDescriptor EngineOf(cudnnBackendDescriptor_t config) {
  OwnDescriptor engine = MakeDescriptor(CUDNN_BACKEND_ENGINE_DESCRIPTOR);
  void* raw = engine.get();
  int64_t count = 1;
  if (!Get(config, CUDNN_ATTR_ENGINECFG_ENGINE, CUDNN_TYPE_BACKEND_DESCRIPTOR, &raw, count))
    engine.reset();
  return engine;
}

bool HasNote(cudnnBackendDescriptor_t config, cudnnBackendNumericalNote_t note) {
  const OwnDescriptor engine = EngineOf(config);
  std::array<cudnnBackendNumericalNote_t, 64> notes;  // NOLINT(*-member-init): cuDNN fills it.
  int64_t count = notes.size();
  return engine != nullptr &&
         Get(engine.get(), CUDNN_ATTR_ENGINE_NUMERICAL_NOTE, CUDNN_TYPE_NUMERICAL_NOTE,
             notes.data(), count) &&
         std::ranges::count(notes | std::views::take(count), note) > 0;
}

// Returns whether every program can run the config, whatever its settings and its free memory.
bool IsAlwaysUsable(cudnnBackendDescriptor_t config, bool f32) {
  int64_t bytes = 0;
  int64_t count = 1;
  return Get(config, CUDNN_ATTR_ENGINECFG_WORKSPACE_SIZE, CUDNN_TYPE_INT64, &bytes, count) &&
         bytes == 0 && !HasNote(config, CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC) &&
         !HasNote(config, CUDNN_NUMERICAL_NOTE_DOWN_CONVERT_INPUTS) &&
         !(f32 && UsesTensorCores(config));
}

// Returns the id and the knobs of one of cuDNN's own configs.
std::optional<Offer> OfferOf(cudnnBackendDescriptor_t config) {
  constexpr size_t kMostKnobs = 32;
  Offer offer{};
  std::vector<OwnDescriptor> choices(kMostKnobs);
  for (OwnDescriptor& each : choices) each = MakeDescriptor(CUDNN_BACKEND_KNOB_CHOICE_DESCRIPTOR);
  std::vector<void*> raw = RawOf(choices);
  const OwnDescriptor engine = EngineOf(config);
  int64_t one = 1;
  int64_t count = std::ssize(raw);
  bool read = engine != nullptr &&
              Get(engine.get(), CUDNN_ATTR_ENGINE_GLOBAL_INDEX, CUDNN_TYPE_INT64, &offer.id, one) &&
              Get(config, CUDNN_ATTR_ENGINECFG_KNOB_CHOICES, CUDNN_TYPE_BACKEND_DESCRIPTOR,
                  raw.data(), count) &&
              count <= std::ssize(raw);
  for (int64_t i = 0; read && i < count; ++i) {
    int32_t type = 0;
    Knob& knob = offer.knobs.emplace_back();
    read = Get(raw[i], CUDNN_ATTR_KNOB_CHOICE_KNOB_TYPE, CUDNN_TYPE_KNOB_TYPE, &type, one) &&
           Get(raw[i], CUDNN_ATTR_KNOB_CHOICE_KNOB_VALUE, CUDNN_TYPE_INT64, &knob.value, one);
    knob.number = type;
  }
  return read ? std::optional(offer) : std::nullopt;
}

}  // namespace

bool UsesTensorCores(cudnnBackendDescriptor_t config) {
  return HasNote(config, CUDNN_NUMERICAL_NOTE_TENSOR_CORE);
}

// A program that forbids TF32 passes over the results that use it, ours among them. One that allows
// it takes the first. So an offer that was tuned without TF32 must never come before them all.
HeuristicPatch::HeuristicPatch(const Reply& reply, bool f32, cudnnBackendDescriptor_t graph,
                               cudnnBackendDescriptor_t heuristic)
    : f32_(f32), graph_(graph) {
  const std::vector<Offer>& offers = reply.offers;
  for (const Offer& offer : offers) {
    if (!offer.without_tf32 && (!offer.with_tf32 || !CurrentSettings().tf32_off))
      Add(offer, &offer - offers.data(), 0);
  }
  if (std::ranges::none_of(offers, &Offer::without_tf32)) return;
  const size_t with_tf32 = entries_.size();
  size_t after_own = 0;
  if (entries_.empty()) {
    const std::vector<OwnDescriptor> own = ResultsOf(heuristic);
    after_own = std::ranges::find_if_not(own, UsesTensorCores, &OwnDescriptor::get) - own.begin();
    if (after_own == own.size()) return;
  }
  for (const Offer& offer : offers) {
    if (offer.without_tf32) Add(offer, &offer - offers.data(), after_own);
  }
  has_offer_without_tf32_ = entries_.size() > with_tf32;
}

void HeuristicPatch::SpareTrials(cudnnBackendDescriptor_t heuristic) {
  if (entries_.empty() || entries_.front().place != 0) return;
  // A program that forbids TF32 would pass over the offers, and have nothing left to choose from.
  if (f32_ && !has_offer_without_tf32_ && !TorchAllowsTf32()) return;
  replaces_results_ = std::ranges::any_of(entries_, [&](const Entry& entry) {
    const OwnDescriptor config = MakeDescriptor(CUDNN_BACKEND_ENGINECFG_DESCRIPTOR);
    return entry.Configure(config.get()) && IsAlwaysUsable(config.get(), f32_);
  });
  if (replaces_results_) return;
  const size_t offers = entries_.size();
  for (const OwnDescriptor& config : ResultsOf(heuristic)) {
    if (replaces_results_ || !IsAlwaysUsable(config.get(), f32_)) continue;
    if (const std::optional<Offer> own = OfferOf(config.get())) Add(*own, -1, 0);
    replaces_results_ = entries_.size() > offers;
  }
}

void HeuristicPatch::Add(const Offer& offer, int64_t index, size_t after_own) {
  Entry entry{index, after_own + entries_.size(), MakeDescriptor(CUDNN_BACKEND_ENGINE_DESCRIPTOR)};
  void* engine = entry.engine.get();
  if (!Set(engine, CUDNN_ATTR_ENGINE_OPERATION_GRAPH, CUDNN_TYPE_BACKEND_DESCRIPTOR, &graph_) ||
      !Set(engine, CUDNN_ATTR_ENGINE_GLOBAL_INDEX, CUDNN_TYPE_INT64, &offer.id) ||
      !Finalize(engine)) {
    return;
  }
  for (const auto& [number, value, bytes] : offer.knobs) {
    const auto type = static_cast<int32_t>(number);
    void* choice =
        entry.choices.emplace_back(MakeDescriptor(CUDNN_BACKEND_KNOB_CHOICE_DESCRIPTOR)).get();
    if (!Set(choice, CUDNN_ATTR_KNOB_CHOICE_KNOB_TYPE, CUDNN_TYPE_KNOB_TYPE, &type) ||
        !Set(choice, CUDNN_ATTR_KNOB_CHOICE_KNOB_VALUE, CUDNN_TYPE_INT64, &value) ||
        !Finalize(choice)) {
      return;
    }
  }
  // The program asks for the count before it gives configs to fill, so each entry is tried here.
  if (entry.Configure(MakeDescriptor(CUDNN_BACKEND_ENGINECFG_DESCRIPTOR).get()))
    entries_.push_back(std::move(entry));
}

bool HeuristicPatch::Entry::Configure(cudnnBackendDescriptor_t config) const {
  void* raw_engine = engine.get();
  const std::vector<void*> raw = RawOf(choices);
  return Set(config, CUDNN_ATTR_ENGINECFG_ENGINE, CUDNN_TYPE_BACKEND_DESCRIPTOR, &raw_engine) &&
         (raw.empty() || Set(config, CUDNN_ATTR_ENGINECFG_KNOB_CHOICES,
                             CUDNN_TYPE_BACKEND_DESCRIPTOR, raw.data(), std::ssize(raw))) &&
         Finalize(config);
}

std::vector<std::optional<int64_t>> HeuristicPatch::Fill(
    std::span<cudnnBackendDescriptor_t const> configs) const {
  std::vector<std::optional<int64_t>> offers(configs.size());
  for (const Entry& entry : entries_) {
    if (entry.place >= configs.size()) break;
    if (!entry.Configure(configs[entry.place])) return {};
    offers[entry.place] = entry.offer;
  }
  return offers;
}

}  // namespace autotune::preload
