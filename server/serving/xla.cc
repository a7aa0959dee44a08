#include "server/serving/xla.h"

#include <algorithm>
#include <map>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "absl/time/clock.h"
#include "autotune/base/status.h"
#include "autotune/frameworks/xla/cache.h"
#include "autotune/frameworks/xla/config.h"
#include "autotune/frameworks/xla/device.h"
#include "autotune/frameworks/xla/module.h"
#include "autotune/frameworks/xla/result.h"
#include "autotune/problem/algorithm.h"
#include "autotune/records/records.h"

namespace autotune {
namespace {

using Libraries = google::protobuf::RepeatedPtrField<v1::Library>;

std::string Stated(const Libraries& libraries, const char* name) {
  const auto found = std::ranges::find(libraries, name, &v1::Library::name);
  return found == libraries.end() ? "" : found->version();
}

// The version of `library` that the XLA behind `key` runs.
absl::StatusOr<std::string> VersionFor(const char* library, const v1::XlaKey& key,
                                       const Libraries& libraries) {
  const std::string stated = Stated(libraries, library);
  const std::string in_key =
      absl::string_view(library) == kCudnn ? xla::CudnnVersionIn(key.device()) : "";
  if (!stated.empty() && !in_key.empty() && stated != in_key) {
    return Invalid("XLA's device has cudnn ", in_key, ", but ", stated, " was stated");
  }
  if (!stated.empty() || !in_key.empty()) return stated.empty() ? in_key : stated;
  return absl::FailedPreconditionError(absl::StrCat("XLA's key leaves out its ", library,
                                                    " version; state it, as in --library ", library,
                                                    "=1.2.3"));
}

// Empty for a result that depends on neither library.
absl::StatusOr<std::string> VersionFor(const xla::Decoded& decoded, const v1::XlaKey& key,
                                       const Libraries& libraries) {
  if (decoded.config.has_gemm()) return VersionFor(kCublasLt, key, libraries);
  return decoded.config.has_algorithm() ? VersionFor(kCudnn, key, libraries) : std::string();
}

// A key with no version stands for every version.
bool SameVersion(const v1::XlaKey& a, const v1::XlaKey& b) {
  return a.version() == b.version() || a.version() == 0 || b.version() == 0;
}

v1::Answer ReportedAnswer(const v1::XlaReport& report, const xla::Decoded& decoded) {
  v1::Answer answer;
  answer.set_source(v1::SOURCE_REPORTED);
  answer.set_id(ReportId(report));
  answer.set_description(xla::Describe(decoded));
  *answer.mutable_xla_result() = report.result();
  if (decoded.config.has_algorithm()) *answer.mutable_algorithm() = decoded.config.algorithm();
  return answer;
}

// `configs` gets each call's backend_config, at the index of its entry.
absl::Status AddModule(const v1::LookupXlaRequest& request, v1::LookupXlaResponse& response,
                       std::vector<std::string>& configs) {
  configs.resize(response.entries_size());
  xla::ModuleScanner scanner([&](int64_t line, const std::string& name,
                                 const absl::StatusOr<xla::Call>& call) {
    v1::LookupXlaResponse::Entry& entry = *response.add_entries();
    configs.emplace_back(call.ok() ? call->Attribute("backend_config") : "");
    entry.mutable_answer()->set_name(name);
    *entry.mutable_key() = request.module_key();
    const absl::StatusOr<std::string> hlo = call.ok() ? xla::KeyHloOf(*call) : call.status();
    entry.mutable_key()->set_hlo(hlo.value_or(""));
    if (!hlo.ok())
      *entry.mutable_answer() =
          WithError(entry.answer(), At(absl::StrCat("line ", line), hlo.status()));
    return response.entries_size() > kMaxProblemsPerCall ? Invalid("the module has too many calls")
                                                         : absl::OkStatus();
  });
  for (const absl::string_view line : absl::StrSplit(request.module(), '\n'))
    RETURN_IF_ERROR(scanner.AddLine(line));
  RETURN_IF_ERROR(scanner.Finish());
  response.set_fused_flops(scanner.dot_flops());
  return absl::OkStatus();
}

class XlaLookup : public ReplyStream<v1::LookupXlaResponse> {
 public:
  XlaLookup(Answerer& answerer, const Fleet& fleet, Store& store, Committer& committer,
            v1::LookupXlaRequest request, const Caller& caller)
      : answerer_(answerer),
        fleet_(fleet),
        store_(store),
        committer_(committer),
        request_(std::move(request)),
        caller_(caller) {
    for (const v1::DeviceStatus& model : ListModels(fleet.Entries())) {
      const std::string& named = request_.target().device();
      if (IsGpu(model.device()) && (named.empty() || NamesModel(named, model.model())))
        models_.push_back(model);
    }
    constraints_.set_within_xla_list(!request_.format().any_matmul_algorithm());
  }

  absl::Status Start() {
    for (const v1::XlaKey& key : request_.keys()) *response_.add_entries()->mutable_key() = key;
    RETURN_IF_ERROR(AddModule(request_, response_, configs_));
    if (request_.reported_fusions() && request_.build_id().empty())
      RETURN_IF_ERROR(AddReportedFusions());
    items_.resize(response_.entries_size());
    configs_.resize(items_.size());
    if (request_.tune()) {
      constexpr size_t kBytesPerItem = 4 << 10;
      RETURN_IF_ERROR(memory_.Resize(items_.size() * kBytesPerItem + 2 * response_.ByteSizeLong()));
    }
    for (int i = 0; i < response_.entries_size(); ++i) {
      Item& item = items_[i];
      item.entry = response_.mutable_entries(i);
      item.name = item.entry->answer().name();
      item.entry->mutable_answer()->set_source(v1::SOURCE_MISSING);
      if (!xla::IsLibraryKey(CallIn(item.entry->key()))) continue;
      if (const absl::Status status = Place(item, i >= request_.keys_size()); status.ok()) {
        unasked_[item.target.ShortDebugString()].push_back(&item);
      } else {
        Fail(item, status);
      }
    }
    return absl::OkStatus();
  }

  absl::StatusOr<Pulled> Pull(v1::LookupXlaResponse& response) override {
    while (!unasked_.empty()) {
      const std::vector<Item*>& items = unasked_.begin()->second;
      ASSIGN_OR_RETURN(const bool done, request_.tune() ? Await(items) : LookUp(items));
      if (!done) return Pulled::kWaiting;
      unasked_.erase(unasked_.begin());
    }
    for (Item& item : items_)
      RETURN_IF_ERROR(caller_.gone() ? CallerGone() : ConsiderReports(item));
    RETURN_IF_ERROR(Freeze());
    for (size_t i = 0; i < items_.size(); ++i) Present(items_[i], configs_[i]);
    if (has_more_fusions_) {
      *response_.add_entries()->mutable_answer() =
          WithError({}, absl::ResourceExhaustedError(absl::StrCat(
                            "only the first ", kMaxProblemsPerCall,
                            " reported fusions are here; `prune reports` removes old ones")));
    }
    response = std::move(response_);
    return Pulled::kEvent;
  }

 private:
  struct Item {
    v1::LookupXlaResponse::Entry* entry = nullptr;
    std::string name;
    xla::Call call;
    std::optional<Problem> problem;
    v1::Target target;
    // Of the model's library, where the key names another.
    std::string mismatch;
    // For a matmul that may have any algorithm: the workspace that XLA is told to give it.
    std::optional<uint64_t> workspace_bytes;
  };

  static const std::string& CallIn(const v1::XlaKey& key) {
    return key.has_library_call() ? key.library_call() : key.hlo();
  }

  // As the reports of the request's format are filed.
  v1::XlaKey Filed(const v1::XlaKey& key) const {
    return request_.format().entries() ? xla::Fingerprinted(key) : key;
  }

  // A fingerprint does not tell a call from a fusion, but the backend does.
  static bool IsOfLibraryCall(const v1::XlaReport& report) {
    const absl::StatusOr<xla::Decoded> decoded = xla::Decode(report.result());
    const int backend =
        decoded.ok() && decoded->entry ? decoded->entry->value().optimal_config().backend() : 0;
    return backend == xla::kCudnnBackend || backend == xla::kCublasLtBackend;
  }

  absl::Status AddReportedFusions() {
    v1::XlaKey wanted = request_.module_key();
    if (wanted.device().empty()) wanted.set_device(OwnDeviceString().value_or(""));
    ASSIGN_OR_RETURN(const auto reports, store_.Reports(FusionReportPrefix(Filed(wanted).device()),
                                                        kMaxProblemsPerCall + 1));
    has_more_fusions_ = std::ssize(reports) > kMaxProblemsPerCall;
    const std::string* last = nullptr;
    for (const v1::XlaReport& report : reports) {
      if (!SameVersion(report.key(), wanted) || (last != nullptr && *last == report.key().hlo()) ||
          IsOfLibraryCall(report))
        continue;
      last = &report.key().hlo();
      v1::XlaKey& key = *response_.add_entries()->mutable_key() = wanted;
      key.set_hlo(*last);
    }
    return absl::OkStatus();
  }

  static void Fail(Item& item, const absl::Status& status) {
    v1::Answer answer;
    if (item.problem) answer.set_key(item.problem->key());
    *item.entry->mutable_answer() = WithError(answer, status);
  }

  // Finds the key's problem, device model and library version. A key with no device gets the
  // daemon's.
  absl::Status Place(Item& item, bool from_module) {
    v1::XlaKey& key = *item.entry->mutable_key();
    ASSIGN_OR_RETURN(item.call, xla::ParseCall(CallIn(key)));
    ASSIGN_OR_RETURN(item.problem, xla::ProblemOf(item.call));
    if (item.call.target == "__cublas$gemm") {
      return absl::UnimplementedError(
          "__cublas$gemm calls cuBLAS, which takes no algorithm of cuBLASLt's");
    }
    const bool rebuilt = from_module || key.device().empty();
    if (key.device().empty()) {
      ASSIGN_OR_RETURN(*key.mutable_device(), OwnDeviceString());
    }
    ASSIGN_OR_RETURN(const v1::DeviceStatus model, xla::MatchDevice(key.device(), models_));
    if (rebuilt && !key.has_library_call()) {
      ASSIGN_OR_RETURN(*key.mutable_hlo(),
                       xla::KeyHloOf(item.call, model.device().compute_capability()));
    }
    const char* name = item.problem->is_convolution() ? kCudnn : kCublasLt;
    ASSIGN_OR_RETURN(const std::string version,
                     VersionFor(name, key, request_.target().libraries()));
    if (item.problem->is_matmul() && request_.format().any_matmul_algorithm()) {
      item.workspace_bytes = xla::MatmulScratchBytes(model.device().compute_capability());
      if (constraints_.has_max_workspace_bytes())
        item.workspace_bytes = std::min(*item.workspace_bytes, constraints_.max_workspace_bytes());
    }
    item.target.set_device(model.model());
    item.target.set_cache_state(request_.target().cache_state());
    v1::Library& library = *item.target.add_libraries();
    library.set_name(name);
    library.set_version(version);
    for (const v1::Library& known : model.device().libraries()) {
      if (known.name() == name)
        absl::StrAppend(&item.mismatch, item.mismatch.empty() ? "" : ", ", known.version());
      if (known.name() != name || known.version() != version) continue;
      item.mismatch.clear();
      break;
    }
    return absl::OkStatus();
  }

  absl::StatusOr<std::string> OwnDeviceString() {
    ASSIGN_OR_RETURN(const Catalog catalog, Catalog::For(request_.target(), fleet_.Entries()));
    RETURN_IF_ERROR(catalog.Model().status());
    const absl::StatusOr<Scope> scope = catalog.ScopeOf(std::string(kCudnn));
    if (absl::IsNotFound(scope.status()) || (scope.ok() && !IsGpu(scope->device))) {
      return absl::NotFoundError("XLA takes answers for a GPU with cuDNN; name one");
    }
    RETURN_IF_ERROR(scope.status());
    return xla::DeviceString(scope->device, scope->key.version);
  }

  template <typename Request>
  Request RequestFor(const std::vector<Item*>& items) const {
    Request request;
    for (const Item* item : items) *request.add_problems() = item->problem->proto();
    *request.mutable_target() = items.front()->target;
    *request.mutable_constraints() = constraints_;
    if (const std::optional<uint64_t> bytes = items.front()->workspace_bytes)
      request.mutable_constraints()->set_max_workspace_bytes(*bytes);
    *request.mutable_search() = request_.search();
    request.set_build_id(request_.build_id());
    return request;
  }

  // Both return whether the items have their answers.
  absl::StatusOr<bool> Await(const std::vector<Item*>& items) {
    if (tuning_ == nullptr) {
      ASSIGN_OR_RETURN(
          tuning_, answerer_.Tune(RequestFor<v1::TuneRequest>(items).SerializeAsString(), caller_));
    }
    for (v1::TuneEvent event;; event.Clear()) {
      ASSIGN_OR_RETURN(const Pulled pulled, tuning_->Pull(event));
      if (pulled == Pulled::kEnded) tuning_.reset();
      if (pulled != Pulled::kEvent) return pulled == Pulled::kEnded;
      if (event.has_answer()) Adopt(*items[event.index()], event.answer());
    }
  }

  absl::StatusOr<bool> LookUp(const std::vector<Item*>& items) {
    auto request = RequestFor<v1::LookupRequest>(items);
    request.set_heuristic(request_.heuristic());
    request.set_queue(request_.queue());
    ASSIGN_OR_RETURN(const v1::LookupResponse response,
                     answerer_.Lookup(request, nullptr, caller_.gone));
    for (int i = 0; i < response.answers_size(); ++i) Adopt(*items[i], response.answers(i));
    return true;
  }

  // XLA allocates all of a matmul's limit, whatever the algorithm needs.
  bool WithinLimit(const v1::XlaResult::Gemm& gemm) const {
    return !constraints_.has_max_workspace_bytes() ||
           static_cast<uint64_t>(gemm.autotune_workspace_size()) <=
               constraints_.max_workspace_bytes();
  }

  void Adopt(Item& item, const v1::Answer& answer) const {
    *item.entry->mutable_answer() = answer;
    if (!answer.has_algorithm()) {
      if (item.mismatch.empty()) return;
      const v1::Library& library = item.target.libraries(0);
      return Fail(item, absl::NotFoundError(
                            absl::StrCat("XLA runs ", library.name(), " ", library.version(),
                                         ", and the daemon knows ", item.mismatch)));
    }
    const absl::StatusOr<v1::XlaResult> result =
        item.workspace_bytes ? xla::ExactResultOf(answer, *item.workspace_bytes)
                             : xla::ResultOf(answer);
    if (!result.ok()) return Fail(item, result.status());
    if (!WithinLimit(result->gemm()))
      return Fail(item,
                  absl::NotFoundError("its place in XLA's list holds for a larger workspace"));
    item.entry->mutable_answer()->mutable_xla_result()->set_binary(result->SerializeAsString());
  }

  static bool IsReported(const v1::Candidate& listed, const v1::XlaBackendConfig& config) {
    if (config.has_algorithm()) {
      return AlgorithmKey(listed.algorithm()) == AlgorithmKey(config.algorithm());
    }
    return listed.has_xla_position() &&
           listed.xla_position().index() == config.gemm().algorithm() &&
           std::cmp_equal(listed.xla_position().workspace_limit_bytes(),
                          config.gemm().autotune_workspace_size());
  }

  // A report names an engine or a position, says nothing of its numerics, and may understate its
  // workspace. XLA picks from the library's suggestions, and those say all three. One that is not
  // found among them is taken for the worst.
  bool MayServe(const Item& item, const v1::XlaBackendConfig& config) {
    if (!config.has_algorithm() && !config.has_gemm()) return true;
    v1::Candidate reported;
    *reported.mutable_algorithm() = config.algorithm();
    reported.set_nondeterministic(!request_.trust_reports());
    reported.set_reduced_precision(!request_.trust_reports());
    reported.mutable_xla_position();
    const absl::StatusOr<ScopedProblem> scoped =
        item.problem && !item.target.device().empty()
            ? fleet_.Ask(item.problem->proto(), item.target)
            : absl::NotFoundError("");
    if (!scoped.ok()) return Admits(constraints_, reported);
    // Listing takes a worker, and for a trusted report would only show whether a position is
    // denied.
    std::vector<v1::Candidate> suggestions;
    if (!request_.trust_reports())
      suggestions = answerer_.Suggestions(*scoped).value_or(suggestions);
    const auto listed = std::ranges::find_if(
        suggestions, [&](const v1::Candidate& candidate) { return IsReported(candidate, config); });
    if (listed == suggestions.end()) {
      if (config.has_gemm()) return Admits(constraints_, reported);
    } else {
      if (config.has_gemm()) *reported.mutable_algorithm() = listed->algorithm();
      if (WorkspaceBytes(*listed) > WorkspaceBytes(reported)) return false;
      reported.set_nondeterministic(listed->nondeterministic());
      reported.set_reduced_precision(IsLessPrecise(*listed));
    }
    return Exclusion(*scoped, constraints_, *store_.Rules(), reported).empty();
  }

  // A report stands in for a miss or a guess, and never for a measurement.
  absl::Status ConsiderReports(Item& item) {
    v1::Answer& answer = *item.entry->mutable_answer();
    if (answer.has_revision()) return absl::OkStatus();
    const v1::XlaKey& key = item.entry->key();
    ASSIGN_OR_RETURN(const std::vector<v1::XlaReport> reports,
                     store_.Reports(ReportPrefix(Filed(key)), kMaxProblemsPerCall));
    for (const v1::XlaReport& report : reports) {
      if (!SameVersion(report.key(), key)) continue;
      ASSIGN_OR_RETURN(const xla::Decoded decoded, xla::Decode(report.result()));
      // An older XLA fails on that field.
      if (request_.format().entries() && !request_.format().any_matmul_algorithm() &&
          decoded.config.gemm().has_algorithm_proto())
        continue;
      const absl::StatusOr<std::string> version =
          VersionFor(decoded, key, request_.target().libraries());
      absl::Status refusal = version.status();
      if (version.ok() && *version != report.library_version()) {
        refusal = absl::NotFoundError(
            absl::StrCat("its report is for library version ", report.library_version()));
      } else if (!WithinLimit(decoded.config.gemm()) || !MayServe(item, decoded.config)) {
        refusal = absl::NotFoundError(
            "its report is not known to meet the constraints, or its engine's needs");
      }
      if (refusal.ok()) {
        const bool queued = answer.queued();
        answer = ReportedAnswer(report, decoded);
        answer.set_queued(queued);
        if (item.problem) answer.set_key(item.problem->key());
        break;
      }
      if (!answer.has_xla_result()) Fail(item, refusal);
    }
    return absl::OkStatus();
  }

  absl::Status Freeze() {
    if (request_.build_id().empty()) return absl::OkStatus();
    const Libraries& libraries = request_.target().libraries();
    const BuildReplies replies(store_, committer_, request_.build_id(), constraints_,
                               request_.tune());
    std::vector<BuildReplies::Fresh> fresh;
    for (const Item& item : items_) {
      const v1::XlaKey& key = item.entry->key();
      const ResultKey subject{
          key.hlo(), key.device(), "xla",
          absl::StrCat(key.version(), " ", Stated(libraries, kCudnn), " ",
                       Stated(libraries, kCublasLt), request_.format().entries() ? " entries" : ""),
          request_.target().cache_state()};
      ASSIGN_OR_RETURN(const bool frozen, replies.Recall(subject, *item.entry->mutable_answer()));
      if (!frozen) fresh.push_back({subject, item.entry->mutable_answer()});
    }
    return replies.Freeze(std::move(fresh));
  }

  void Present(Item& item, const std::string& module_config) const {
    v1::LookupXlaResponse::Entry& entry = *item.entry;
    const v1::XlaKey& key = entry.key();
    const bool entries = request_.format().entries();
    entry.mutable_answer()->set_name(item.name);
    entry.set_flops(item.problem ? item.problem->Flops() : xla::DotFlopsOf(key.hlo()));
    if (entries || key.version() != 0)
      entry.set_cache_file(entries ? xla::EntryPath(key) : xla::CacheFileName(key));
    if (!entry.answer().has_xla_result()) return;
    const absl::StatusOr<xla::Decoded> decoded = xla::Decode(entry.answer().xla_result());
    if (!entries) {
      entry.set_result_text(xla::AsText(entry.answer().xla_result()).value_or(""));
    } else if (const auto bytes =
                   decoded.ok() ? xla::EntryOf(key, *decoded, request_.format()) : decoded.status();
               bytes.ok()) {
      entry.set_cache_entry(*bytes);
    } else {
      Fail(item, bytes.status());
      return entry.mutable_answer()->set_name(item.name);
    }
    if (!item.problem || !decoded.ok()) return;
    v1::XlaResult result;
    if (decoded->config.has_algorithm()) *result.mutable_algorithm() = decoded->config.algorithm();
    if (decoded->config.has_gemm()) *result.mutable_gemm() = decoded->config.gemm();
    if (result.key_case() == v1::XlaResult::KEY_NOT_SET) return;
    entry.set_applied(xla::Carries(module_config, result));
    entry.set_backend_config(
        xla::TunedConfig(item.call.Attribute("backend_config"), *item.problem, result)
            .value_or(""));
  }

  Answerer& answerer_;
  const Fleet& fleet_;
  Store& store_;
  Committer& committer_;
  const v1::LookupXlaRequest request_;
  const Caller& caller_;
  MemoryBudget::Share memory_{caller_.budget};
  v1::Constraints constraints_ = request_.constraints();
  std::vector<v1::DeviceStatus> models_;
  v1::LookupXlaResponse response_;
  std::vector<Item> items_;
  bool has_more_fusions_ = false;
  std::vector<std::string> configs_;
  // By their target.
  std::map<std::string, std::vector<Item*>> unasked_;
  std::unique_ptr<ReplyStream<v1::TuneEvent>> tuning_;
};

absl::Status Accept(v1::Record& record, const Libraries& libraries) {
  v1::XlaReport& report = *record.mutable_report();
  ASSIGN_OR_RETURN(const xla::Decoded decoded, xla::Decode(report.result()));
  report.mutable_key()->clear_library_call();
  report.clear_revision();
  if (decoded.entry && decoded.config.has_algorithm()) {
    report.set_library_version(decoded.entry->value().optimal_backend_version());
  } else {
    ASSIGN_OR_RETURN(*report.mutable_library_version(),
                     VersionFor(decoded, report.key(), libraries));
  }
  report.set_reported_at_unix_s(absl::ToUnixSeconds(absl::Now()));
  return Validate(record);
}

}  // namespace

NewStream<v1::LookupXlaResponse> LookupXla(Answerer& answerer, const Fleet& fleet, Store& store,
                                           Committer& committer, v1::LookupXlaRequest request,
                                           const Caller& caller) {
  RETURN_IF_ERROR(CheckLimits(request.keys_size(), request.build_id(), request.search()));
  RETURN_IF_ERROR(CheckTarget(request.target()));
  RETURN_IF_ERROR(store.Trustworthy());
  // Each call of a module gets a copy.
  if (request.module_key().ByteSizeLong() > 2048) return Invalid("module_key is too large");
  auto lookup =
      std::make_unique<XlaLookup>(answerer, fleet, store, committer, std::move(request), caller);
  RETURN_IF_ERROR(lookup->Start());
  return lookup;
}

absl::StatusOr<v1::PushXlaResponse> PushXla(Committer& committer, const v1::PushXlaRequest& request,
                                            const std::string& caller) {
  RETURN_IF_ERROR(CheckLimits(request.reports_size() + request.cache_entries_size(), "", {}));
  v1::Target stated;
  *stated.mutable_libraries() = request.libraries();
  RETURN_IF_ERROR(CheckTarget(stated));
  std::vector<absl::Status> verdicts;
  std::vector<v1::Record> accepted;
  std::vector<absl::StatusOr<v1::XlaReport>> reports(request.reports().begin(),
                                                     request.reports().end());
  for (const std::string& bytes : request.cache_entries()) {
    if (reports.emplace_back(xla::ReportOfEntry(bytes)).ok())
      reports.back()->mutable_key()->set_version(request.cache_version());
  }
  for (const absl::StatusOr<v1::XlaReport>& report : reports) {
    if (!report.ok()) {
      verdicts.push_back(report.status());
      continue;
    }
    v1::Record record;
    *record.mutable_report() = *report;
    if (!caller.empty()) record.mutable_report()->set_reported_by(caller);
    if (verdicts.emplace_back(Accept(record, request.libraries())).ok())
      accepted.push_back(std::move(record));
  }
  const std::vector<v1::Record> pushed = accepted;
  RETURN_IF_ERROR(committer.Commit(accepted));
  for (size_t i = 0; i < accepted.size(); ++i) {
    const v1::XlaReport& earlier = accepted[i].report();
    if (!earlier.has_withdrawal() ||
        earlier.withdrawal().denied() == ResultDigest(pushed[i].report()))
      continue;
    v1::Record next = pushed[i];
    next.mutable_report()->set_revision(earlier.revision() + 1);
    ASSIGN_OR_RETURN(accepted[i], committer.Commit(std::move(next)));
  }
  v1::PushXlaResponse response;
  auto standing = accepted.begin();
  for (const absl::Status& verdict : verdicts) {
    if (!verdict.ok()) {
      *response.add_answers() = WithError({}, verdict);
      continue;
    }
    const v1::XlaReport& report = standing++->report();
    if (report.has_withdrawal()) {
      *response.add_answers() = WithError(
          {},
          absl::FailedPreconditionError(absl::StrCat(
              "report ", ReportId(report), " is denied: ", Printable(report.withdrawal().why()))));
      continue;
    }
    ASSIGN_OR_RETURN(const xla::Decoded decoded, xla::Decode(report.result()));
    *response.add_answers() = ReportedAnswer(report, decoded);
  }
  return response;
}

}  // namespace autotune
