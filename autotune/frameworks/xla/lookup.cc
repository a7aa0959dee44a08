#include "autotune/frameworks/xla/lookup.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_split.h"
#include "autotune/base/status.h"
#include "autotune/frameworks/xla/cache.h"
#include "autotune/frameworks/xla/config.h"
#include "autotune/frameworks/xla/device.h"
#include "autotune/frameworks/xla/module.h"
#include "autotune/frameworks/xla/reports.h"
#include "autotune/problem/algorithm.h"
#include "autotune/problem/search_options.h"
#include "autotune/records/records.h"

namespace autotune::xla {
namespace {

// A key with no version stands for every version.
bool SameVersion(const v1::XlaKey& a, const v1::XlaKey& b) {
  return a.version() == b.version() || a.version() == 0 || b.version() == 0;
}

// `configs` gets each call's backend_config, at the index of its entry.
absl::Status AddModule(const v1::LookupXlaRequest& request, v1::LookupXlaResponse& response,
                       std::vector<std::string>& configs) {
  configs.resize(response.entries_size());
  ModuleScanner scanner([&](int64_t line, const std::string& name,
                            const absl::StatusOr<Call>& call) {
    v1::LookupXlaResponse::Entry& entry = *response.add_entries();
    configs.emplace_back(call.ok() ? call->Attribute("backend_config") : "");
    entry.mutable_answer()->set_name(name);
    *entry.mutable_key() = request.module_key();
    const absl::StatusOr<std::string> hlo = call.ok() ? KeyHloOf(*call) : call.status();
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

const std::string& CallIn(const v1::XlaKey& key) {
  return key.has_library_call() ? key.library_call() : key.hlo();
}

// A fingerprint does not tell a call from a fusion, but the backend does.
bool IsOfLibraryCall(const v1::XlaReport& report) {
  const absl::StatusOr<Decoded> decoded = Decode(report.result());
  const int backend =
      decoded.ok() && decoded->entry ? decoded->entry->value().optimal_config().backend() : 0;
  return backend == kCudnnBackend || backend == kCublasLtBackend;
}

bool IsReported(const v1::Candidate& listed, const v1::XlaBackendConfig& config) {
  if (config.has_algorithm()) {
    return AlgorithmKey(listed.algorithm()) == AlgorithmKey(config.algorithm());
  }
  return listed.has_xla_position() && listed.xla_position().index() == config.gemm().algorithm() &&
         std::cmp_equal(listed.xla_position().workspace_limit_bytes(),
                        config.gemm().autotune_workspace_size());
}

}  // namespace

Lookup::Lookup(FrameworkHost& host, const v1::LookupXlaRequest& request)
    : host_(host), request_(request) {
  for (const v1::DeviceStatus& model : ListModels(host.Devices())) {
    const std::string& named = request_.target().device();
    if (IsGpu(model.device()) && (named.empty() || NamesModel(named, model.model())))
      models_.push_back(model);
  }
}

v1::Constraints Lookup::ConstraintsOf(const v1::LookupXlaRequest& request) {
  v1::Constraints constraints = request.constraints();
  constraints.set_within_xla_list(!request.format().any_matmul_algorithm());
  return constraints;
}

absl::Status Lookup::Start() {
  // Each call of a module gets a copy of this key.
  if (request_.module_key().ByteSizeLong() > 2048) return Invalid("module_key is too large");
  for (const v1::XlaKey& key : request_.keys()) *response_.add_entries()->mutable_key() = key;
  RETURN_IF_ERROR(AddModule(request_, response_, configs_));
  if (request_.reported_fusions() && request_.build_id().empty())
    RETURN_IF_ERROR(AddReportedFusions());
  items_.resize(response_.entries_size());
  configs_.resize(items_.size());
  for (int i = 0; i < response_.entries_size(); ++i) {
    Item& item = items_[i];
    item.entry = response_.mutable_entries(i);
    item.name = item.entry->answer().name();
    item.entry->mutable_answer()->set_source(v1::SOURCE_MISSING);
    if (!IsLibraryKey(CallIn(item.entry->key()))) continue;
    if (const absl::Status status = Place(item, i >= request_.keys_size()); !status.ok()) {
      Fail(item, status);
    } else if (!request_.only_keys()) {
      batches_[item.target.ShortDebugString()].push_back(&item);
    }
  }
  return absl::OkStatus();
}

size_t Lookup::MemoryBytes() const {
  constexpr size_t kBytesPerItem = 4 << 10;
  return items_.size() * kBytesPerItem + 2 * response_.ByteSizeLong();
}

absl::StatusOr<v1::LookupXlaResponse> Lookup::Finish(const std::function<bool()>& caller_is_gone) {
  if (request_.only_keys()) return std::move(response_);
  for (Item& item : items_) {
    if (caller_is_gone()) return absl::CancelledError("the caller has gone");
    RETURN_IF_ERROR(ConsiderReports(item));
  }
  RETURN_IF_ERROR(Freeze());
  if (!request_.program_digest().empty()) RETURN_IF_ERROR(AddProgram());
  for (size_t i = 0; i < items_.size(); ++i) Present(items_[i], configs_[i]);
  if (has_more_fusions_) {
    *response_.add_entries()->mutable_answer() =
        WithError({}, absl::ResourceExhaustedError(absl::StrCat(
                          "only the first ", kMaxProblemsPerCall,
                          " reported fusions are here; `prune reports` removes old ones")));
  }
  return std::move(response_);
}

// Ranks that got different lists would ask for different answers, so a build id fixes the list too.
absl::Status Lookup::AddProgram() {
  const std::string& device = request_.module_key().device();
  const std::string& digest = request_.program_digest();
  // The versions are in alphabetical order, so a measured list comes before a surveyed one.
  ASSIGN_OR_RETURN(const std::vector<v1::ForeignResult> stored,
                   host_.ForeignResults(ForeignPrefix(kProgramKind, device, digest), 1));
  v1::Answer reply;
  if (!stored.empty()) *reply.mutable_foreign() = stored.front();
  RETURN_IF_ERROR(host_.Freeze({{{digest, device, "xla", kProgramKind}, &reply}}));
  if (!reply.has_foreign()) return absl::OkStatus();
  if (absl::StatusOr<v1::XlaProgram> program = ToProgram(reply.foreign()); program.ok())
    *response_.mutable_program() = *std::move(program);
  return absl::OkStatus();
}

// Returns the key in the form under which reports of the request's format are filed.
v1::XlaKey Lookup::Filed(const v1::XlaKey& key) const {
  return request_.format().entries() ? Fingerprinted(key) : key;
}

absl::Status Lookup::AddReportedFusions() {
  v1::XlaKey wanted = request_.module_key();
  if (wanted.device().empty()) wanted.set_device(OwnDeviceString().value_or(""));
  ASSIGN_OR_RETURN(const auto reports,
                   host_.ForeignResults(ForeignPrefix(kFusionKind, Filed(wanted).device()),
                                        kMaxProblemsPerCall + 1));
  has_more_fusions_ = std::ssize(reports) > kMaxProblemsPerCall;
  std::string last;
  for (const v1::ForeignResult& foreign : reports) {
    const v1::XlaReport report = ToReport(foreign);
    if (!SameVersion(report.key(), wanted) || last == foreign.key() || IsOfLibraryCall(report))
      continue;
    last = foreign.key();
    v1::XlaKey& key = *response_.add_entries()->mutable_key() = wanted;
    key.set_hlo(last);
  }
  return absl::OkStatus();
}

void Lookup::Fail(Item& item, const absl::Status& status) {
  v1::Answer answer;
  if (item.problem) answer.set_key(item.problem->key());
  *item.entry->mutable_answer() = WithError(answer, status);
}

// Finds the key's problem, device model and library version. A key with no device gets the
// daemon's.
absl::Status Lookup::Place(Item& item, bool from_module) {
  v1::XlaKey& key = *item.entry->mutable_key();
  ASSIGN_OR_RETURN(item.call, ParseCall(CallIn(key)));
  ASSIGN_OR_RETURN(item.problem, ProblemOf(item.call));
  if (item.call.target == "__cublas$gemm") {
    return absl::UnimplementedError(
        "__cublas$gemm calls cuBLAS, which takes no algorithm of cuBLASLt's");
  }
  const bool rebuilt = from_module || key.device().empty();
  if (key.device().empty()) {
    ASSIGN_OR_RETURN(*key.mutable_device(), OwnDeviceString());
  }
  ASSIGN_OR_RETURN(const v1::DeviceStatus model, MatchDevice(key.device(), models_));
  if (rebuilt && !key.has_library_call()) {
    ASSIGN_OR_RETURN(*key.mutable_hlo(), KeyHloOf(item.call, model.device().compute_capability()));
  }
  const char* name = item.problem->is_convolution() ? kCudnn : kCublasLt;
  ASSIGN_OR_RETURN(const std::string version, VersionFor(name, key, request_.target().libraries()));
  if (item.problem->is_matmul() && request_.format().any_matmul_algorithm()) {
    item.workspace_bytes = MatmulScratchBytes(model.device().compute_capability());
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

absl::StatusOr<std::string> Lookup::OwnDeviceString() {
  ASSIGN_OR_RETURN(const Catalog catalog, Catalog::For(request_.target(), host_.Devices()));
  RETURN_IF_ERROR(catalog.Model().status());
  const absl::StatusOr<Scope> scope = catalog.ScopeOf(std::string(kCudnn));
  if (absl::IsNotFound(scope.status()) || (scope.ok() && !IsGpu(scope->device))) {
    return absl::NotFoundError("XLA takes answers for a GPU with cuDNN; name one");
  }
  RETURN_IF_ERROR(scope.status());
  return DeviceString(scope->device, scope->key.version);
}

// XLA allocates all of a matmul's limit, whatever the algorithm needs.
bool Lookup::WithinLimit(const v1::XlaResult::Gemm& gemm) const {
  return !constraints_.has_max_workspace_bytes() ||
         static_cast<uint64_t>(gemm.autotune_workspace_size()) <=
             constraints_.max_workspace_bytes();
}

void Lookup::SetAnswer(int index, const v1::Answer& answer) {
  Item& item = *batches_.begin()->second.at(index);
  *item.entry->mutable_answer() = answer;
  if (!answer.has_algorithm()) {
    if (item.mismatch.empty()) return;
    const v1::Library& library = item.target.libraries(0);
    return Fail(
        item, absl::NotFoundError(absl::StrCat("XLA runs ", library.name(), " ", library.version(),
                                               ", and the daemon knows ", item.mismatch)));
  }
  const absl::StatusOr<v1::XlaResult> result =
      item.workspace_bytes ? ExactResultOf(answer, *item.workspace_bytes) : ResultOf(answer);
  if (!result.ok()) return Fail(item, result.status());
  if (!WithinLimit(result->gemm()))
    return Fail(item, absl::NotFoundError("its place in XLA's list holds for a larger workspace"));
  item.entry->mutable_answer()->mutable_xla_result()->set_binary(result->SerializeAsString());
}

// A report names an engine or a position, says nothing of its numerics, and may understate its
// workspace. XLA picks from the library's suggestions, and those say all three. One that is not
// found among them is taken for the worst.
bool Lookup::MayServe(const Item& item, const v1::XlaBackendConfig& config) {
  if (!config.has_algorithm() && !config.has_gemm()) return true;
  v1::Candidate reported;
  *reported.mutable_algorithm() = config.algorithm();
  reported.set_nondeterministic(!request_.trust_reports());
  reported.set_reduced_precision(!request_.trust_reports());
  reported.mutable_xla_position();
  if (!item.problem || item.target.device().empty()) return Admits(constraints_, reported);
  const absl::StatusOr<Catalog> catalog = Catalog::For(item.target, host_.Devices());
  const absl::StatusOr<Scope> scope =
      catalog.ok() ? catalog->ScopeOf(*item.problem) : catalog.status();
  if (!scope.ok()) return Admits(constraints_, reported);
  const ScopedProblem scoped{*item.problem, *scope};
  // Listing takes a worker, and for a trusted report would only show whether a position is
  // denied.
  std::vector<v1::Candidate> suggestions;
  if (!request_.trust_reports()) suggestions = host_.Suggestions(scoped);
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
  return Exclusion(scoped, constraints_, *host_.Rules(), reported).empty();
}

// A report stands in for a miss or a guess, and never for a measurement.
absl::Status Lookup::ConsiderReports(Item& item) {
  v1::Answer& answer = *item.entry->mutable_answer();
  if (answer.has_revision()) return absl::OkStatus();
  const v1::XlaKey& key = item.entry->key();
  ASSIGN_OR_RETURN(const std::vector<v1::ForeignResult> reports,
                   host_.ForeignResults(ReportPrefix(Filed(key)), kMaxProblemsPerCall));
  for (const v1::ForeignResult& foreign : reports) {
    const v1::XlaReport report = ToReport(foreign);
    absl::StatusOr<v1::Answer> reported = AnswerOf(foreign);
    if (!reported.ok() || !SameVersion(report.key(), key)) continue;
    ASSIGN_OR_RETURN(const Decoded decoded, Decode(report.result()));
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
      answer = *std::move(reported);
      answer.set_queued(queued);
      if (item.problem) answer.set_key(item.problem->key());
      break;
    }
    if (!answer.has_xla_result()) Fail(item, refusal);
  }
  return absl::OkStatus();
}

absl::Status Lookup::Freeze() {
  if (request_.build_id().empty()) return absl::OkStatus();
  const Libraries& stated = request_.target().libraries();
  std::vector<FrameworkHost::Reply> replies;
  for (const Item& item : items_) {
    const v1::XlaKey& key = item.entry->key();
    const std::string versions = absl::StrCat(key.version(), " ", StatedVersion(stated, kCudnn),
                                              " ", StatedVersion(stated, kCublasLt),
                                              request_.format().entries() ? " entries" : "");
    replies.push_back({{key.hlo(), key.device(), "xla", versions, request_.target().cache_state()},
                       item.entry->mutable_answer()});
  }
  return host_.Freeze(replies);
}

void Lookup::Present(Item& item, const std::string& module_config) const {
  v1::LookupXlaResponse::Entry& entry = *item.entry;
  const v1::XlaKey& key = entry.key();
  const bool entries = request_.format().entries();
  entry.mutable_answer()->set_name(item.name);
  entry.set_flops(item.problem ? item.problem->Flops() : DotFlopsOf(key.hlo()));
  if (entries || key.version() != 0)
    entry.set_cache_file(entries ? EntryPath(key) : CacheFileName(key));
  if (!entry.answer().has_xla_result()) return;
  const absl::StatusOr<Decoded> decoded = Decode(entry.answer().xla_result());
  if (!entries) {
    entry.set_result_text(AsText(entry.answer().xla_result()).value_or(""));
  } else if (const auto bytes =
                 decoded.ok() ? EntryOf(key, *decoded, request_.format()) : decoded.status();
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
  entry.set_applied(Carries(module_config, result));
  entry.set_backend_config(
      TunedConfig(item.call.Attribute("backend_config"), *item.problem, result).value_or(""));
}

}  // namespace autotune::xla
