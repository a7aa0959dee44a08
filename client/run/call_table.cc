#include "client/run/call_table.h"

#include <re2/re2.h>

#include <algorithm>
#include <csignal>
#include <fstream>

#include "absl/strings/str_replace.h"
#include "autotune/base/text.h"
#include "autotune/problem/device.h"
#include "autotune/problem/libraries.h"
#include "client/run/translate.h"

namespace autotune::run {
namespace {

// Returns the folder for `--libraries`: the one above all NVIDIA's wheels, or the library's own.
std::string LibraryFolderOf(pid_t process, bool cudnn) {
  const RE2 mapping(absl::StrCat(R"( (/.*?)(?:/nvidia/\w+/lib)?/lib)", cudnn ? "cudnn" : "cublasLt",
                                 R"(\.so[.\d]*$)"));
  std::ifstream maps(absl::StrCat("/proc/", process, "/maps"));
  std::string folder = "DIR";
  for (std::string line; std::getline(maps, line) && !RE2::PartialMatch(line, mapping, &folder);) {
  }
  return folder;
}

std::string HowToStartAWorker(const v1::Target& target, pid_t process) {
  const v1::Library& library = target.libraries(0);
  return absl::StrCat(
      "no worker has ", library.name(), " ", library.version(), " on ", target.device(),
      ". Start or restart the daemon with them: autotuned --device cuda --libraries '",
      absl::StrReplaceAll(LibraryFolderOf(process, library.name() == kCudnn), {{"'", R"('\'')"}}),
      "'");
}

std::vector<SeenCall::Reading> ReadingsOf(const wire::LibraryCall& request) {
  std::vector<SeenCall::Reading> readings;
  const auto add = [&](std::optional<Problem> problem) {
    if (problem) readings.push_back({*std::move(problem)});
  };
  if (request.has_convolution()) {
    const wire::ConvolutionGraph& graph = request.convolution();
    if (graph.input().type() == v1::F32) add(ProblemOf(graph, true));
    add(ProblemOf(graph, false));
  } else if (absl::StatusOr<Problem> matmul = Problem::Create(request.call().problem());
             matmul.ok()) {
    add(*std::move(matmul));
  }
  return readings;
}

// The target names no device if the driver did not describe the GPU.
v1::Target TargetOf(v1::Device gpu) {
  v1::Target target;
  if (gpu.name().empty() || gpu.libraries_size() != 1) return target;
  gpu.set_name(Printable(gpu.name()));
  target.set_device(ModelOf(gpu));
  *target.mutable_libraries() = gpu.libraries();
  return target;
}

const char* WordsFor(wire::LibraryCall::Reason reason) {
  switch (reason) {
    case wire::LibraryCall::NONE:
      return "";
    case wire::LibraryCall::OWN_ALGORITHM:
      return "the program picks the algorithm";
    case wire::LibraryCall::SPECIAL_MATH:
      return "the arithmetic is pedantic, emulated or overridden";
    case wire::LibraryCall::FEWER_MULTIPROCESSORS:
      return "the program holds multiprocessors back";
    case wire::LibraryCall::NO_SPLIT_K:
      return "the program forbids split-K";
    case wire::LibraryCall::BATCH_INVARIANCE:
      return "results must not depend on the batch size";
    default:
      return "the form takes no answer";
  }
}

}  // namespace

// A program that forbids TF32 never runs f32 on tensor cores, and passes over an offer that does.
std::optional<bool> AllowsTf32(const preload::CallCounters& counters, const SeenCalls& calls) {
  std::optional<bool> allows;
  for (size_t row = 0; row < calls.size(); ++row) {
    const preload::CallCounters::Row& counts = counters.rows.at(row);
    if (counts.on_tensor_cores > 0) return true;
    const auto& offers = calls[row]->offers;
    for (size_t i = 1; i < offers.size(); ++i) {
      if (offers[0].first == 0 && offers[i].first == 1 && counts.by_offer.at(i) > 0) allows = false;
    }
  }
  return allows;
}

wire::LibraryReply CallTable::Answer(const wire::LibraryCall& request, pid_t from) {
  wire::LibraryCall shared = request;
  shared.clear_gpu_uuid();
  shared.clear_may_wait();
  std::string key = shared.SerializeAsString();
  std::promise<wire::LibraryReply> promise;
  std::shared_future<wire::LibraryReply> known;
  {
    const MutexLock lock(mutex_);
    if (!request.gpu().name().empty()) gpu_users_.emplace(from, request.gpu_uuid());
    if (std::ssize(replies_) >= preload::CallCounters::kRows - 1 && !replies_.contains(key)) {
      wire::LibraryReply past_the_limit;
      past_the_limit.set_row(preload::CallCounters::kRows - 1);
      return past_the_limit;
    }
    // A capture must not wait for the tuning that another process is held for.
    const auto first = replies_.find(key);
    if (first != replies_.end() && !request.may_wait() && options_.tuning_budget_s &&
        first->second.wait_for(std::chrono::seconds(0)) != std::future_status::ready) {
      key += "at once";
    }
    const auto [place, fresh] = replies_.try_emplace(key, promise.get_future());
    if (!fresh) known = place->second;
  }
  if (known.valid()) return known.get();
  wire::LibraryReply reply = AnswerFirst(request, from);
  promise.set_value(reply);
  return reply;
}

std::string CallTable::WhyLeftAlone(const wire::LibraryCall& request, const SeenCall& call) {
  if (request.left_alone() != wire::LibraryCall::NONE) return WordsFor(request.left_alone());
  if (call.readings.empty()) return WordsFor(wire::LibraryCall::UNKNOWN_FORM);
  if (call.target.device().empty()) return "the driver does not describe the GPU";
  // What is tuned between two runs would change the bits of the second.
  if (request.call().deterministic() && options_.build_id.empty()) {
    notes_.Say(
        "the program asks for determinism, so it gets answers only under --build ID, which "
        "keeps them the same on every run");
    return "the program asks for determinism";
  }
  return "";
}

// Of an f32 convolution's two problems, the program runs only one.
bool CallTable::IsWorthHolding(const Problem& problem) const {
  if (!problem.is_convolution() || problem.convolution().input().type() != v1::F32) return true;
  const bool tf32 = problem.convolution().allow_tf32();
  return AllowsTf32(counters_, calls()).value_or(tf32) == tf32;
}

absl::Status CallTable::LookUp(const wire::LibraryCall& request, const v1::Target& target,
                               const std::optional<wire::OpenDevicesRequest>& workers,
                               SeenCall::Reading& reading) {
  v1::LookupOffersRequest lookup;
  *lookup.mutable_call() = request.call();
  *lookup.mutable_call()->mutable_problem() = reading.problem.proto();
  *lookup.mutable_target() = target;
  *lookup.mutable_constraints() = options_.constraints;
  // This lookup has no build id, since the build would keep the miss.
  if (options_.tuning_budget_s && request.may_wait()) {
    ASSIGN_OR_RETURN(reading.list, daemon_.Ask<v1::OfferList>("LookupOffers", lookup));
    reading.tuned_now =
        reading.list.offers().empty() && (workers || reading.list.cannot_tune().empty()) &&
        IsWorthHolding(reading.problem) && tuner_.Tune(target, reading.problem, workers);
    if (!reading.tuned_now && options_.build_id.empty()) return absl::OkStatus();
  }
  lookup.set_build_id(options_.build_id);
  ASSIGN_OR_RETURN(reading.list, daemon_.Ask<v1::OfferList>("LookupOffers", lookup));
  return absl::OkStatus();
}

wire::LibraryReply CallTable::AnswerFirst(const wire::LibraryCall& request, pid_t from) {
  const auto call = std::make_shared<SeenCall>();
  call->target = TargetOf(request.gpu());
  call->target.set_cache_state(options_.cache_state);
  call->readings = ReadingsOf(request);
  call->left_alone = WhyLeftAlone(request, *call);
  const std::optional<wire::OpenDevicesRequest> workers =
      call->left_alone.empty() ? workers_.Note(from, request.gpu_uuid(), call->target.libraries(0))
                               : std::nullopt;
  wire::LibraryReply reply;
  for (int i = 0; call->left_alone.empty() && i < std::ssize(call->readings); ++i) {
    SeenCall::Reading& reading = call->readings[i];
    if (const absl::Status found = LookUp(request, call->target, workers, reading); !found.ok()) {
      notes_.Say(absl::StrCat("new calls are left to the libraries: ", found.message()));
      call->left_alone = "the daemon did not answer";
      call->offers.clear();
      reply.clear_offers();
      break;
    }
    if (reading.list.offers().empty() && !reading.list.cannot_tune().empty() && options_.writes &&
        !workers_.enabled()) {
      notes_.Say(HowToStartAWorker(call->target, from));
    }
    if (reading.list.offers().empty() && !options_.build_id.empty()) {
      notes_.Say(
          "under a build id a miss stays a miss, so take a new id once the misses are tuned");
    }
    for (int place = 0; place < reading.list.offers_size(); ++place) {
      const std::optional<wire::LibraryReply::Offer> offer = OfferOf(reading.list.offers(place));
      if (!offer || reply.offers_size() == preload::Reply::kMostOffers) continue;
      *reply.add_offers() = *offer;
      call->offers.emplace_back(i, place);
    }
  }
  const MutexLock lock(mutex_);
  reply.set_row(std::min<int>(static_cast<int>(calls_.size()), preload::CallCounters::kRows - 1));
  if (reply.row() < preload::CallCounters::kRows - 1) calls_.push_back(call);
  return reply;
}

SeenCalls CallTable::calls() const {
  const MutexLock lock(mutex_);
  return calls_;
}

std::set<std::string> CallTable::GpusInUse() {
  const MutexLock lock(mutex_);
  std::erase_if(gpu_users_,
                [](const auto& user) { return kill(user.first, 0) != 0 && errno == ESRCH; });
  std::set<std::string> uuids;
  for (const auto& [process, uuid] : gpu_users_) uuids.insert(uuid);
  return uuids;
}

}  // namespace autotune::run
