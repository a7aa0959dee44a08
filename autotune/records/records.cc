#include "autotune/records/records.h"

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <random>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_format.h"
#include "absl/time/clock.h"
#include "autotune/answer/catalog.h"
#include "autotune/answer/rules.h"
#include "autotune/base/digest.h"
#include "autotune/base/encoded_fields.h"
#include "autotune/base/status.h"
#include "autotune/base/text.h"
#include "autotune/problem/algorithm.h"

namespace autotune {
namespace {

constexpr size_t kMaxLabelBytes = 1024;
constexpr size_t kMaxRecordBytes = 4 << 20;
constexpr int64_t kMaxRevision = int64_t{1} << 40;

absl::Status CheckLabel(const char* name, const std::string& text) {
  if (text.empty()) return Invalid(name, " is missing");
  if (text.size() > kMaxLabelBytes) {
    return Invalid(name, " is longer than the limit of ", kMaxLabelBytes, " bytes");
  }
  return absl::OkStatus();
}

absl::Status CheckScope(const std::string& model, const v1::Library& library,
                        v1::CacheState state) {
  v1::Target target;
  target.set_device(model);
  target.set_cache_state(state);
  *target.add_libraries() = library;
  if (model.empty() || Printable(model) != model)
    return Invalid("the device has no printable name");
  RETURN_IF_ERROR(CheckTarget(target));
  return library.version().empty() ? Invalid("the library's version is missing") : absl::OkStatus();
}

bool IsTimed(const auto& timing) {
  return std::isnormal(timing.time_us()) && timing.time_us() > 0 &&
         std::isfinite(timing.spread_us()) && timing.spread_us() >= 0 && timing.samples() >= 1;
}

absl::Status CheckMeasurement(const v1::Measurement& measurement) {
  const v1::Candidate& candidate = measurement.candidate();
  if (!candidate.has_algorithm() || candidate.algorithm().algo_id() < 0)
    return Invalid("a candidate has no algorithm");
  if (!IsTimed(measurement)) {
    return Invalid("a candidate needs a time above 0, a spread and samples");
  }
  if (const int position = ListPositionOf(candidate).value_or(0);
      position < 0 || position >= kHeuristicListLength)
    return Invalid("a candidate's position is outside the library's list");
  return absl::OkStatus();
}

absl::Status CheckResult(const v1::TuningResult& result) {
  ASSIGN_OR_RETURN(const Problem problem, Problem::Create(result.problem()));
  if (problem.proto().SerializeAsString() != result.problem().SerializeAsString()) {
    return Invalid("the problem is not in canonical form, or its key is not ", problem.key());
  }
  RETURN_IF_ERROR(CheckLabel("the device's name", result.device().name()));
  RETURN_IF_ERROR(CheckScope(ModelOf(result.device()), result.library(), result.cache_state()));
  if (!LibraryRuns(result.library().name(), problem, result.device())) {
    return Invalid(result.library().name(), " does not run this problem on this device");
  }
  if (result.id().size() != 16 ||
      result.id().find_first_not_of("0123456789abcdef") != std::string::npos) {
    return Invalid("the id is not 16 hexadecimal digits");
  }
  if (result.revision() < 1 || result.revision() > kMaxRevision)
    return Invalid("the revision is out of range");
  if (result.kept().empty()) return Invalid("the result has no candidate");
  for (const v1::Measurement& measurement : result.kept())
    RETURN_IF_ERROR(CheckMeasurement(measurement));
  for (const v1::PlainCall& call : result.plain_calls()) {
    if (!IsTimed(call)) return Invalid("a plain call needs a time above 0, a spread and samples");
  }
  return absl::OkStatus();
}

absl::Status CheckTime(const char* whose, int64_t at_unix_us) {
  return at_unix_us >= 1 && at_unix_us <= absl::ToUnixMicros(absl::Now() + absl::Hours(24))
             ? absl::OkStatus()
             : Invalid(whose, " time is missing, or in the future");
}

absl::Status CheckRule(const v1::Rule& rule) {
  if (rule.kind() != v1::Rule::PIN && rule.kind() != v1::Rule::DENY)
    return Invalid("the rule is no pin or denial");
  RETURN_IF_ERROR(CheckScope(rule.model(), rule.library(), rule.cache_state()));
  RETURN_IF_ERROR(CheckLabel("who", rule.who()));
  if (!rule.lifted() || !rule.why().empty()) RETURN_IF_ERROR(CheckLabel("why", rule.why()));
  if (rule.kind() == v1::Rule::PIN || !rule.problem().empty())
    RETURN_IF_ERROR(CheckLabel("the problem's key", rule.problem()));
  RETURN_IF_ERROR(CheckTime("the rule's", rule.at_unix_us()));
  if (!rule.has_algorithm() || rule.algorithm().tuning_knobs_size() > 32)
    return Invalid("the rule names no algorithm, or too many knobs");
  return rule.kind() == v1::Rule::PIN ? CheckMeasurement(rule.measurement()) : absl::OkStatus();
}

absl::Status CheckForeign(const v1::ForeignResult& foreign) {
  constexpr size_t kMaxKindBytes = 32;
  if (foreign.kind().empty() || foreign.kind().size() > kMaxKindBytes ||
      !std::ranges::all_of(foreign.kind(), absl::ascii_islower))
    return Invalid("the kind is not one lower-case word");
  RETURN_IF_ERROR(CheckLabel("the scope", foreign.scope()));
  if (foreign.key().empty()) return Invalid("the key is missing");
  if (std::max({foreign.version().size(), foreign.choice().size(), foreign.reported_by().size()}) >
      kMaxLabelBytes)
    return Invalid("the version, or the reporter's name, is too long");
  if (foreign.revision() < 0 || foreign.revision() > kMaxRevision)
    return Invalid("the revision is out of range");
  if (foreign.has_withdrawal() &&
      (!foreign.value().empty() || foreign.withdrawal().ByteSizeLong() > 2 * kMaxLabelBytes))
    return Invalid("a withdrawn report has no value, and a short reason");
  return absl::OkStatus();
}

absl::Status CheckModel(const v1::Model& model) {
  ASSIGN_OR_RETURN(v1::Model canonical, CanonicalModel(model));
  canonical.set_at_unix_us(model.at_unix_us());
  if (canonical.SerializeAsString() != model.SerializeAsString())
    return Invalid("the model's calls are not in canonical form, each once and with its count");
  return CheckTime("the model's", model.at_unix_us());
}

std::string ForeignSubject(const v1::ForeignResult& foreign) {
  return ForeignPrefix(foreign.kind(), foreign.scope(), foreign.key()) + foreign.version();
}

std::string ChecksumOfBytes(absl::string_view bytes) {
  return Digest(bytes).substr(0, kChecksumPartChars);
}

}  // namespace

std::string CanonicalBytes(const google::protobuf::MessageLite& message) {
  std::string bytes(message.ByteSizeLong(), '\0');
  google::protobuf::io::ArrayOutputStream stream(bytes.data(), static_cast<int>(bytes.size()));
  google::protobuf::io::CodedOutputStream coded(&stream);
  // This is what sorts the keys of a map.
  coded.SetSerializationDeterministic(true);
  message.SerializeWithCachedSizes(&coded);
  coded.Trim();
  return bytes;
}

std::string ChecksumOf(const google::protobuf::MessageLite& message) {
  return ChecksumOfBytes(CanonicalBytes(message));
}

EncodedResult::EncodedResult(absl::string_view result, int64_t revision, absl::string_view failures)
    : failures_(failures) {
  constexpr int kRevision = v1::TuningResult::kRevisionFieldNumber;
  absl::string_view later = result;
  for (absl::string_view rest = result; const std::optional<EncodedField> field = TakeField(rest);
       later = rest) {
    if (field->number() > kRevision) break;
  }
  result_.reserve(result.size() + 16);
  result_.append(result.data(), result.size() - later.size());
  if (revision != 0) {
    AppendVarint(TagOf(kRevision, kVarint), result_);
    AppendVarint(revision, result_);
  }
  result_.append(later.data(), later.size());
}

std::string EncodedResult::Checksum() const {
  std::string record;
  AppendDelimited(v1::Record::kResultFieldNumber, result_, record);
  return ChecksumOfBytes(record) + (failures_.empty() ? "" : ChecksumOfBytes(failures_));
}

std::string EncodedResult::AsRecord(absl::string_view checksum) const {
  std::string record;
  AppendDelimited(v1::Record::kResultFieldNumber, absl::StrCat(result_, failures_), record);
  AppendDelimited(v1::Record::kChecksumFieldNumber, checksum, record);
  return record;
}

absl::StatusOr<v1::Model> CanonicalModel(const v1::Model& model) {
  constexpr int kMostRemarks = 100;
  // The sum of all counts then fits.
  constexpr int64_t kMostCount = int64_t{1} << 48;
  RETURN_IF_ERROR(CheckLabel("the model's name", model.name()));
  if (Printable(model.name()) != model.name()) return Invalid("the model's name is not printable");
  if (model.calls_size() > kMaxCallsPerModel || model.not_covered_size() > kMostRemarks) {
    return Invalid("a model has at most ", kMaxCallsPerModel, " calls, and ", kMostRemarks,
                   " remarks on what is not covered");
  }
  v1::Model canonical;
  canonical.set_name(model.name());
  for (const std::string& remark : model.not_covered()) {
    RETURN_IF_ERROR(CheckLabel("a remark", remark));
    canonical.add_not_covered(remark);
  }
  std::map<std::string, v1::Problem*> by_key;
  for (const v1::Problem& call : model.calls()) {
    ASSIGN_OR_RETURN(const Problem problem, Problem::Create(call));
    const int64_t count = call.has_count() ? call.count() : 1;
    if (count < 1 || count > kMostCount) return Invalid("count=", count, " must be 1 to 2^48");
    v1::Problem*& merged = by_key[problem.key()];
    if (merged == nullptr) *(merged = canonical.add_calls()) = problem.proto();
    merged->set_count(std::min(merged->count() + count, kMostCount));
  }
  for (const v1::Served& served : model.served()) {
    RETURN_IF_ERROR(CheckScope(served.device(), served.library(), v1::CACHE_COLD));
    for (const v1::Served::Call& call : served.calls()) {
      const auto is_time = [](double time_us) { return time_us >= 0 && time_us < 1e12; };
      if (canonical.calls_size() != model.calls_size() || call.index() < 0 ||
          call.index() >= model.calls_size() || call.count() < 1 || call.count() > kMostCount ||
          !is_time(call.time_us()) || !is_time(call.default_time_us()) ||
          call.note().size() > kMaxLabelBytes) {
        return Invalid("a served call needs the index of a distinct call, a count and true times");
      }
    }
    *canonical.add_served() = served;
  }
  for (const v1::SharedTunings& shared : model.shared()) {
    RETURN_IF_ERROR(CheckLabel("a tuner's name", shared.tuner()));
    RETURN_IF_ERROR(CheckLabel("a tuner's device", shared.device()));
    const auto [least, most] = std::minmax({shared.taken(), shared.tuned(), shared.pushed()});
    if (model.shared_size() > kMostRemarks || least < 0 || most > kMostCount ||
        !(shared.saved_s() >= 0 && shared.saved_s() < 1e18))
      return Invalid("a model has at most ", kMostRemarks, " tuners, with true counts and times");
    *canonical.add_shared() = shared;
  }
  return canonical;
}

std::string ResultSubject(const ResultKey& key) { return "result|" + key.ToString(); }
std::string PruneSubject(const ResultKey& key) { return "prune|" + key.ToString(); }

std::string ForeignPrefix(const std::string& kind, const std::string& scope,
                          const std::string& key) {
  return absl::StrCat(kForeignPrefix, Digest(scope), "|", kind, "|",
                      key.empty() ? "" : Digest(key) + "|");
}

std::string IdOf(const v1::ForeignResult& foreign) {
  std::string digest;
  absl::WebSafeBase64Unescape(Digest(ForeignSubject(foreign)), &digest);
  return absl::BytesToHexString(digest.substr(0, 8));
}

v1::Record PruningOf(const v1::TuningResult& current, int64_t at_unix_s) {
  v1::Record record;
  v1::Pruned& pruned = *record.mutable_pruned();
  pruned.set_through(current.revision());
  pruned.set_at_unix_s(at_unix_s);
  pruned.set_id(current.id());
  pruned.set_problem(current.problem().key());
  pruned.set_model(ModelOf(current.device()));
  *pruned.mutable_library() = current.library();
  pruned.set_cache_state(current.cache_state());
  return record;
}

ResultKey KeyOf(const v1::Pruned& pruned) {
  return {pruned.problem(), pruned.model(), pruned.library().name(), pruned.library().version(),
          pruned.cache_state()};
}

std::string SubjectOf(const v1::Record& record) {
  if (record.has_result()) return ResultSubject(ResultKey::Of(record.result()));
  if (record.has_rule()) return SubjectOf(record.rule());
  if (record.has_model()) return kModelPrefix + record.model().name();
  if (record.has_foreign()) return ForeignSubject(record.foreign());
  if (record.pruned().kind() == v1::Pruned::ANSWER) return PruneSubject(KeyOf(record.pruned()));
  return absl::StrCat("prune|", v1::Pruned::Kind_Name(record.pruned().kind()), "|",
                      record.pruned().through());
}

int64_t RankOf(const v1::Record& record) {
  if (record.has_result()) return record.result().revision();
  if (record.has_model()) return record.model().at_unix_us();
  if (record.has_foreign()) return record.foreign().revision();
  return record.has_rule() ? record.rule().at_unix_us() : record.pruned().through();
}

std::optional<v1::Record> Succeed(const v1::Record* incumbent, v1::Record offered,
                                  int64_t pruned_through) {
  if (!offered.has_result()) {
    if (incumbent != nullptr && RankOf(offered) <= RankOf(*incumbent)) return std::nullopt;
    return offered;
  }
  if (incumbent != nullptr && incumbent->result().id() != offered.result().replaces())
    return std::nullopt;
  const int64_t least = std::max(pruned_through, incumbent != nullptr ? RankOf(*incumbent) : 0) + 1;
  if (RankOf(offered) < least) {
    offered.mutable_result()->set_revision(least);
    Seal(offered);
  }
  return offered;
}

std::string NewResultId() {
  std::random_device random;
  return absl::StrFormat("%08x%08x", random(), random());
}

// A result's failures have a part of their own, since a lookup does not read them.
void Seal(v1::Record& record) {
  record.clear_checksum();
  if (!record.has_result()) return record.set_checksum(ChecksumOf(record));
  v1::TuningResult& result = *record.mutable_result();
  v1::TuningResult rest;
  rest.mutable_failures()->Swap(result.mutable_failures());
  const bool provisional = result.provisional();
  result.clear_provisional();
  record.set_checksum(ChecksumOf(record) + (rest.failures().empty() ? "" : ChecksumOf(rest)));
  result.set_provisional(provisional);
  result.mutable_failures()->Swap(rest.mutable_failures());
}

bool IsIntact(v1::Record& record, bool without_failures) {
  const std::string stated = record.checksum();
  Seal(record);
  const std::string found = std::exchange(*record.mutable_checksum(), stated);
  return found == (without_failures ? stated.substr(0, kChecksumPartChars) : stated);
}

absl::Status CheckChecksum(const v1::Record& record) {
  if (v1::Record copy = record; record.checksum().empty() || IsIntact(copy))
    return absl::OkStatus();
  return Invalid(
      "the record does not match its checksum, so it is damaged; if it was edited on purpose, "
      "remove the checksum");
}

absl::Status Validate(const v1::Record& record) {
  if (record.ByteSizeLong() > kMaxRecordBytes)
    return Invalid("the record is larger than the limit of ", FormatBytes(kMaxRecordBytes));
  if (!record.checksum().empty()) RETURN_IF_ERROR(CheckChecksum(record));
  if (record.has_result()) return CheckResult(record.result());
  if (record.has_rule()) return CheckRule(record.rule());
  if (record.has_model()) return CheckModel(record.model());
  return record.has_foreign() ? CheckForeign(record.foreign())
                              : Invalid("this is no result, rule, report or model");
}

}  // namespace autotune
