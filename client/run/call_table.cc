#include "client/run/call_table.h"

#include <re2/re2.h>

#include <algorithm>
#include <csignal>
#include <fstream>

#include "absl/strings/escaping.h"
#include "absl/strings/str_replace.h"
#include "autotune/problem/libraries.h"
#include "client/run/translate.h"

namespace autotune::run {
namespace {

static_assert(std::has_unique_object_representations_v<preload::Request>);

// As `autotuned --libraries` takes it: the one above all of NVIDIA's wheels, or the library's own.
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

std::vector<SeenCall::Reading> ReadingsOf(const preload::Request& request) {
  std::vector<SeenCall::Reading> readings;
  const auto add = [&](std::optional<Problem> problem) {
    if (problem) readings.push_back({*std::move(problem)});
  };
  if (request.context.library != preload::kCudnn) {
    add(ProblemOf(request.matmul));
  } else {
    if (request.conv.x.type == preload::kF32) add(ProblemOf(request.conv, true));
    add(ProblemOf(request.conv, false));
  }
  return readings;
}

const char* WordsFor(preload::Reason reason) {
  switch (reason) {
    case preload::kNoReason:
      return "";
    case preload::kOwnAlgorithm:
      return "the program picks the algorithm";
    case preload::kSpecialMath:
      return "the arithmetic is pedantic, emulated or overridden";
    case preload::kFewerMultiprocessors:
      return "the program holds multiprocessors back";
    case preload::kNoSplitK:
      return "the program forbids split-K";
    case preload::kBatchInvariance:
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

preload::Reply CallTable::Answer(const preload::Request& request, pid_t from) {
  preload::Request shared = request;
  shared.gpu.uuid = {};
  shared.may_wait = 0;
  std::string key(reinterpret_cast<const char*>(&shared), sizeof(shared));
  std::promise<preload::Reply> promise;
  std::shared_future<preload::Reply> known;
  {
    const MutexLock lock(mutex_);
    if (request.gpu.name[0] != 0)
      gpu_users_.emplace(
          from, absl::BytesToHexString({request.gpu.uuid.data(), request.gpu.uuid.size()}));
    if (std::ssize(replies_) >= preload::CallCounters::kRows - 1 && !replies_.contains(key))
      return {.row = preload::CallCounters::kRows - 1};
    // A capture must not wait for the tuning that another process is held for.
    const auto first = replies_.find(key);
    if (first != replies_.end() && request.may_wait == 0 && options_.tuning_budget_s &&
        first->second.wait_for(std::chrono::seconds(0)) != std::future_status::ready) {
      key += "at once";
    }
    const auto [place, fresh] = replies_.try_emplace(key, promise.get_future());
    if (!fresh) known = place->second;
  }
  if (known.valid()) return known.get();
  const preload::Reply reply = AnswerFirst(request, from);
  promise.set_value(reply);
  return reply;
}

std::string CallTable::WhyLeftAlone(const preload::Request& request, const SeenCall& call) {
  if (request.context.reason != preload::kNoReason) return WordsFor(request.context.reason);
  if (call.readings.empty()) return WordsFor(preload::kUnknownForm);
  if (call.target.device().empty()) return "the driver does not describe the GPU";
  // What is tuned between two runs would change the bits of the second.
  if (request.context.deterministic != 0 && options_.build_id.empty()) {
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

absl::Status CallTable::LookUp(const preload::Request& request, const v1::Target& target,
                               SeenCall::Reading& reading) {
  v1::LookupOffersRequest lookup;
  *lookup.mutable_call() = ProgramCallOf(request, reading.problem);
  *lookup.mutable_target() = target;
  *lookup.mutable_constraints() = options_.constraints;
  // This lookup has no build id, since the build would keep the miss.
  if (options_.tuning_budget_s && request.may_wait != 0) {
    ASSIGN_OR_RETURN(reading.list, daemon_.Ask<v1::OfferList>("LookupOffers", lookup));
    reading.tuned_now = reading.list.offers().empty() && reading.list.cannot_tune().empty() &&
                        IsWorthHolding(reading.problem) && tuner_.Tune(target, reading.problem);
    if (!reading.tuned_now && options_.build_id.empty()) return absl::OkStatus();
  }
  lookup.set_build_id(options_.build_id);
  ASSIGN_OR_RETURN(reading.list, daemon_.Ask<v1::OfferList>("LookupOffers", lookup));
  return absl::OkStatus();
}

preload::Reply CallTable::AnswerFirst(const preload::Request& request, pid_t from) {
  const auto call = std::make_shared<SeenCall>();
  call->target = TargetOf(request).value_or(v1::Target());
  call->target.set_cache_state(options_.cache_state);
  call->readings = ReadingsOf(request);
  call->left_alone = WhyLeftAlone(request, *call);
  preload::Reply reply{};
  for (int i = 0; call->left_alone.empty() && i < std::ssize(call->readings); ++i) {
    SeenCall::Reading& reading = call->readings[i];
    if (const absl::Status found = LookUp(request, call->target, reading); !found.ok()) {
      notes_.Say(absl::StrCat("new calls are left to the libraries: ", found.message()));
      call->left_alone = "the daemon did not answer";
      call->offers.clear();
      break;
    }
    if (reading.list.offers().empty() && !reading.list.cannot_tune().empty() && options_.writes)
      notes_.Say(HowToStartAWorker(call->target, from));
    if (reading.list.offers().empty() && !options_.build_id.empty()) {
      notes_.Say(
          "under a build id a miss stays a miss, so take a new id once the misses are tuned");
    }
    for (int place = 0; place < reading.list.offers_size(); ++place) {
      const std::optional<preload::Offer> offer = OfferOf(reading.list.offers(place));
      if (!offer || call->offers.size() == reply.offers.size()) continue;
      reply.offers.at(call->offers.size()) = *offer;
      call->offers.emplace_back(i, place);
    }
  }
  reply.offer_count = std::ssize(call->offers);
  const MutexLock lock(mutex_);
  reply.row = std::min<int64_t>(std::ssize(calls_), preload::CallCounters::kRows - 1);
  if (reply.row < preload::CallCounters::kRows - 1) calls_.push_back(call);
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
