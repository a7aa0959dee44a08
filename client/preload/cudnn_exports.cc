// Defines the cuDNN functions that a program gets in place of the real ones. Each calls the real
// one and notes what it sees. They change only a heuristic's results, and refuse needless trials.
#include <atomic>

#include "client/preload/cudnn_notes.h"
#include "client/preload/cudnn_offers.h"
#include "client/preload/driver.h"
#include "client/preload/launcher.h"
#include "client/preload/program_settings.h"
#include "client/preload/route.h"
#include "client/preload/shared_map.h"

namespace autotune::preload {
namespace {

// The key holds all that decides which offers a graph gets.
struct GraphKey {
  ConvCall call;
  Context context;
  int64_t gpu;
};

using Notes = SharedMap<const void*, std::shared_ptr<Note>>;
using Replies = SharedMap<GraphKey, std::shared_ptr<const Reply>>;

// This is set for good once a note may have been lost. No note is used after that.
std::atomic<bool> given_up = false;

// A program times its plans on one variant pack, and then makes a new one for the real launch.
thread_local struct {
  const void* pack;
  uint64_t round;
  // This is true if the round's first plan was the daemon's answer, and it has run.
  bool answered;
} trials;

// This is the graph whose results were last replaced. Its list of fallbacks, which the program asks
// for next, is left empty.
thread_local const void* spared_graph = nullptr;

// No exception may reach the program.
template <typename Body>
void IfNoting(const Route& route, const Body& body) noexcept {
  try {
    if (route.ours && !given_up) body();
  } catch (...) {
    given_up = true;
  }
}

// `suggested` says that the program takes its configs from a heuristic. What a graph gets at first,
// it gets for the life of the process.
std::shared_ptr<const Reply> ReplyFor(const Note::Convolution& made, bool suggested) {
  const ProgramSettings settings = CurrentSettings();
  const Reason reason = made.call.rank == 0        ? kUnknownForm
                        : !suggested               ? kOwnAlgorithm
                        : settings.batch_invariant ? kBatchInvariance
                                                   : kNoReason;
  const GraphKey key{made.call,
                     {kCudnn, reason, settings.deterministic_convolutions, made.on_trial},
                     CurrentGpu()};
  if (std::shared_ptr<const Reply> known = Replies::Find(key)) return known;
  cudaStream_t stream = nullptr;
  REAL_CUDNN(cudnnGetStream)(made.handle, &stream);
  const auto reply = std::make_shared<const Reply>(
      AskRun({.library_version = static_cast<int64_t>(REAL_CUDNN(cudnnGetVersion)()),
              .context = key.context,
              .conv = key.call},
             stream));
  return Replies::With(
      [&](auto& replies) { return replies.try_emplace(key, reply).first->second; });
}

void NoteParts(Note& note, Note::Attribute attribute, std::span<void* const> descriptors) {
  std::vector<std::shared_ptr<const Note>> parts;
  for (void* part : descriptors) parts.push_back(Notes::Find(part));
  note.SetParts(attribute, std::move(parts));
  if (attribute != CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG || !note.convolution) return;
  Note::Convolution& made = *note.convolution;
  if (made.row == nullptr) made.row = &RunCallCounters()->rows.at(ReplyFor(made, false)->row);
  note.counter = made.offer < 0 ? &made.row->by_library : &made.row->by_offer.at(made.offer);
  note.shows_tf32 = made.call.x.type == kF32 && UsesTensorCores(descriptors[0]);
}

void NoteGraph(cudnnBackendDescriptor_t descriptor, Note& note) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr): it was one.
  auto* handle = reinterpret_cast<cudnnHandle_t>(note.Number(CUDNN_ATTR_OPERATIONGRAPH_HANDLE, 0));
  const std::optional<ConvCall> call = CallOfGraph(note);
  if (handle != nullptr && call) note.convolution = {*call, descriptor, handle};
  note.parts.clear();
  spared_graph = nullptr;
}

void NoteHeuristic(cudnnBackendDescriptor_t descriptor, Note& note, bool from_torch) {
  if (!note.convolution) return;
  Note::Convolution& made = *note.convolution;
  // The program may have destroyed the graph since it set it.
  const std::shared_ptr<Note> graph = Notes::Find(made.graph);
  if (graph == nullptr || !graph->convolution || graph->convolution->call != made.call) return;
  RefreshSettings();
  made.on_trial = from_torch && CurrentSettings().times_suggestions;
  const std::shared_ptr<const Reply> reply = ReplyFor(made, !note.doubtful);
  made.row = &RunCallCounters()->rows.at(reply->row);
  // A program may build its plans from the numbers in the results, with the graph alone.
  graph->convolution->row = made.row;
  if (note.Number(CUDNN_ATTR_ENGINEHEUR_MODE, -1) == CUDNN_HEUR_MODE_FALLBACK) {
    note.hides_results = spared_graph == made.graph;
    return;
  }
  const auto patch =
      std::make_shared<HeuristicPatch>(*reply, made.call.x.type == kF32, made.graph, descriptor);
  if (made.on_trial) patch->SpareTrials(descriptor);
  note.hides_results = patch->replaces_results();
  if (note.hides_results) spared_graph = made.graph;
  made.patch = patch;
}

// Returns the heuristic's patched results, or nothing if cuDNN's own call is still to be made.
std::optional<cudnnStatus_t> GetResults(cudnnBackendDescriptor_t heuristic, int64_t room,
                                        int64_t* count, cudnnBackendDescriptor_t* configs) {
  const std::shared_ptr<const Note> note = Notes::Find(heuristic);
  if (note == nullptr || !note->convolution || count == nullptr || room < 0) return std::nullopt;
  const std::shared_ptr<const HeuristicPatch>& patch = note->convolution->patch;
  const auto get_own = [&](int64_t own_room, cudnnBackendDescriptor_t* own) {
    *count = 0;
    if (note->hides_results) return CUDNN_STATUS_SUCCESS;
    return REAL_CUDNN(cudnnBackendGetAttribute)(heuristic, CUDNN_ATTR_ENGINEHEUR_RESULTS,
                                                CUDNN_TYPE_BACKEND_DESCRIPTOR, own_room, count,
                                                static_cast<void*>(own));
  };
  if (room == 0 || configs == nullptr) {
    const cudnnStatus_t status = get_own(room, configs);
    if (status == CUDNN_STATUS_SUCCESS && patch != nullptr) *count += std::ssize(*patch);
    return status;
  }

  std::vector<std::optional<int64_t>> offers;
  if (patch != nullptr) offers = patch->Fill({configs, static_cast<size_t>(room)});
  if (patch != nullptr && offers.empty()) return std::nullopt;
  offers.resize(room);
  std::vector<cudnnBackendDescriptor_t> own;
  for (int64_t i = 0; i < room; ++i) {
    if (!offers[i]) own.push_back(configs[i]);
    if (const std::shared_ptr<Note> config = Notes::Find(configs[i]))
      (config->convolution = note->convolution)->offer = offers[i].value_or(-1);
  }
  *count = 0;
  const cudnnStatus_t status =
      own.empty() ? CUDNN_STATUS_SUCCESS : get_own(std::ssize(own), own.data());
  if (status == CUDNN_STATUS_SUCCESS) *count += room - std::ssize(own);
  return status;
}

bool IsTrial(Note& plan, const void* pack) {
  static std::atomic<uint64_t> rounds = 0;
  if (plan.trial_round == 0) {
    if (trials.pack != pack) trials = {pack, ++rounds};
    plan.trial_round = trials.round;
  }
  return trials.pack == pack && plan.trial_round == trials.round;
}

enum class LaunchKind : uint8_t { kUsual, kTrialOfAnswer, kNeedlessTrial };

// Counts a launch, unless it is one of the program's trials. Once the answer has run in a round of
// trials, the other plans are needless: one noisy run of theirs must not outvote a whole search.
LaunchKind CountLaunch(cudnnBackendDescriptor_t plan, const void* pack) {
  const std::shared_ptr<Note> note = Notes::Find(plan);
  if (note == nullptr || !note->convolution || note->counter == nullptr) return LaunchKind::kUsual;
  const bool opens_round = trials.pack != pack;
  const bool is_new = note->trial_round == 0;
  if (note->convolution->on_trial && IsTrial(*note, pack)) {
    if (opens_round && note->convolution->offer >= 0) return LaunchKind::kTrialOfAnswer;
    return is_new && trials.answered ? LaunchKind::kNeedlessTrial : LaunchKind::kUsual;
  }
  if (note->shows_tf32 && note->shows_tf32.exchange(false))
    ++note->convolution->row->on_tensor_cores;
  ++*note->counter;
  return LaunchKind::kUsual;
}

}  // namespace

#define ROUTE_OF(name) RouteFor(__builtin_return_address(0), #name, "libcudnn.so.9")
// OWN is the function that the program would have called.
#define OWN(name) reinterpret_cast<decltype(&(name))>(route.function)

#pragma GCC visibility push(default)
extern "C" {

cudnnStatus_t OnCreateDescriptor(cudnnBackendDescriptorType_t type,
                                 cudnnBackendDescriptor_t* descriptor) {
  const Route route = ROUTE_OF(cudnnBackendCreateDescriptor);
  const cudnnStatus_t status = OWN(cudnnBackendCreateDescriptor)(type, descriptor);
  IfNoting(route, [&] {
    std::shared_ptr<Note> note = status == CUDNN_STATUS_SUCCESS ? Note::For(type) : nullptr;
    if (note != nullptr) Notes::Put(*descriptor, std::move(note));
  });
  return status;
}

cudnnStatus_t OnDestroyDescriptor(cudnnBackendDescriptor_t descriptor) {
  const Route route = ROUTE_OF(cudnnBackendDestroyDescriptor);
  // What the note keeps alive must outlast the descriptor.
  std::shared_ptr<const Note> note;
  IfNoting(route, [&] { note = Notes::Take(descriptor); });
  if (trials.pack == descriptor) trials = {};
  return OWN(cudnnBackendDestroyDescriptor)(descriptor);
}

cudnnStatus_t OnSetAttribute(cudnnBackendDescriptor_t descriptor,
                             cudnnBackendAttributeName_t attribute, cudnnBackendAttributeType_t tag,
                             int64_t count, const void* values) {
  const Route route = ROUTE_OF(cudnnBackendSetAttribute);
  const cudnnStatus_t status =
      OWN(cudnnBackendSetAttribute)(descriptor, attribute, tag, count, values);
  IfNoting(route, [&] {
    const std::shared_ptr<Note> note = Notes::Find(descriptor);
    if (note == nullptr || status != CUDNN_STATUS_SUCCESS || count < 1) return;
    if (tag != CUDNN_TYPE_BACKEND_DESCRIPTOR) return note->SetValues(attribute, tag, count, values);
    NoteParts(*note, attribute, {static_cast<void* const*>(values), static_cast<size_t>(count)});
  });
  return status;
}

cudnnStatus_t OnFinalize(cudnnBackendDescriptor_t descriptor) {
  const Route route = ROUTE_OF(cudnnBackendFinalize);
  const cudnnStatus_t status = OWN(cudnnBackendFinalize)(descriptor);
  IfNoting(route, [&] {
    const std::shared_ptr<Note> note = Notes::Find(descriptor);
    if (note == nullptr || status != CUDNN_STATUS_SUCCESS) return;
    if (note->type == CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR) NoteGraph(descriptor, *note);
    if (note->type == CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR)
      NoteHeuristic(descriptor, *note, route.from_torch);
  });
  return status;
}

cudnnStatus_t OnGetAttribute(cudnnBackendDescriptor_t descriptor,
                             cudnnBackendAttributeName_t attribute, cudnnBackendAttributeType_t tag,
                             int64_t room, int64_t* count, void* values) {
  const Route route = ROUTE_OF(cudnnBackendGetAttribute);
  std::optional<cudnnStatus_t> status;
  if (attribute == CUDNN_ATTR_ENGINEHEUR_RESULTS && tag == CUDNN_TYPE_BACKEND_DESCRIPTOR)
    IfNoting(route,
             [&] { status = GetResults(descriptor, room, count, static_cast<void**>(values)); });
  return status ? *status
                : OWN(cudnnBackendGetAttribute)(descriptor, attribute, tag, room, count, values);
}

cudnnStatus_t OnExecute(cudnnHandle_t handle, cudnnBackendDescriptor_t plan,
                        cudnnBackendDescriptor_t pack) {
  const Route route = ROUTE_OF(cudnnBackendExecute);
  LaunchKind launch = LaunchKind::kUsual;
  IfNoting(route, [&] { launch = CountLaunch(plan, pack); });
  // cuDNN's frontend, which runs the trials, passes over a plan whose first launch fails.
  if (launch == LaunchKind::kNeedlessTrial) return CUDNN_STATUS_NOT_SUPPORTED;
  const cudnnStatus_t status = OWN(cudnnBackendExecute)(handle, plan, pack);
  if (launch == LaunchKind::kTrialOfAnswer) trials.answered = status == CUDNN_STATUS_SUCCESS;
  return status;
}

}  // extern "C"
#pragma GCC visibility pop

AUTOTUNED_EXPORT(OnCreateDescriptor, "cudnnBackendCreateDescriptor", "libcudnn.so.9");
AUTOTUNED_EXPORT(OnDestroyDescriptor, "cudnnBackendDestroyDescriptor", "libcudnn.so.9");
AUTOTUNED_EXPORT(OnSetAttribute, "cudnnBackendSetAttribute", "libcudnn.so.9");
AUTOTUNED_EXPORT(OnFinalize, "cudnnBackendFinalize", "libcudnn.so.9");
AUTOTUNED_EXPORT(OnGetAttribute, "cudnnBackendGetAttribute", "libcudnn.so.9");
AUTOTUNED_EXPORT(OnExecute, "cudnnBackendExecute", "libcudnn.so.9");

}  // namespace autotune::preload
