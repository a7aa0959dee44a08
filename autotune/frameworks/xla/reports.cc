#include "autotune/frameworks/xla/reports.h"

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/io/gzip_stream.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>

#include <algorithm>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "autotune/base/status.h"
#include "autotune/base/text.h"
#include "autotune/frameworks/xla/cache.h"
#include "autotune/frameworks/xla/call.h"
#include "autotune/frameworks/xla/device.h"
#include "autotune/problem/libraries.h"
#include "autotune/records/records.h"

namespace autotune::xla {
namespace {

const char* KindOf(const v1::XlaKey& key) {
  return IsLibraryKey(key.hlo()) ? kCallKind : kFusionKind;
}

absl::StatusOr<v1::ForeignResult> Accept(v1::XlaReport report, const Libraries& stated) {
  ASSIGN_OR_RETURN(const Decoded decoded, Decode(report.result()));
  if (decoded.entry && decoded.config.has_algorithm()) {
    report.set_library_version(decoded.entry->value().optimal_backend_version());
  } else {
    ASSIGN_OR_RETURN(*report.mutable_library_version(), VersionFor(decoded, report.key(), stated));
  }
  v1::ForeignResult foreign = ToForeign(report);
  RETURN_IF_ERROR(CheckReport(foreign));
  return foreign;
}

}  // namespace

v1::ForeignResult ToForeign(const v1::XlaReport& report) {
  v1::ForeignResult foreign;
  foreign.set_kind(KindOf(report.key()));
  foreign.set_scope(report.key().device());
  foreign.set_key(report.key().hlo());
  foreign.set_version(absl::StrCat(report.key().version(), "|", report.library_version()));
  foreign.set_value(report.result().SerializeAsString());
  if (const absl::StatusOr<Decoded> decoded = Decode(report.result());
      decoded.ok() && report.has_result()) {
    // The config of a kind that is not known here is empty, so all of its result counts.
    foreign.set_choice(decoded->config.ByteSizeLong() > 0 ? ChecksumOf(decoded->config)
                                                          : ChecksumOf(report.result()));
  }
  foreign.set_reported_by(report.reported_by());
  foreign.set_reported_at_unix_s(report.reported_at_unix_s());
  foreign.set_revision(report.revision());
  if (report.has_withdrawal()) *foreign.mutable_withdrawal() = report.withdrawal();
  return foreign;
}

v1::XlaReport ToReport(const v1::ForeignResult& foreign) {
  const std::pair<std::string, std::string> versions =
      absl::StrSplit(foreign.version(), absl::MaxSplits('|', 1));
  v1::XlaReport report;
  report.mutable_key()->set_device(foreign.scope());
  report.mutable_key()->set_hlo(foreign.key());
  int version = 0;
  report.mutable_key()->set_version(absl::SimpleAtoi(versions.first, &version) ? version : -1);
  report.set_library_version(versions.second);
  if (!foreign.value().empty() && !report.mutable_result()->ParseFromString(foreign.value()))
    report.clear_result();
  report.set_reported_by(foreign.reported_by());
  report.set_reported_at_unix_s(foreign.reported_at_unix_s());
  if (foreign.revision() != 0) report.set_revision(foreign.revision());
  if (foreign.has_withdrawal()) *report.mutable_withdrawal() = foreign.withdrawal();
  return report;
}

std::string ReportPrefix(const v1::XlaKey& key) {
  // An empty key would stand for all keys.
  return ForeignPrefix(KindOf(key), key.device(), key.hlo().empty() ? " " : key.hlo());
}

// The keys of a large program hold megabytes of HLO that repeats itself, so they are compressed.
absl::StatusOr<v1::ForeignResult> ToForeign(const v1::XlaProgram& program) {
  v1::ForeignResult foreign;
  foreign.set_kind(kProgramKind);
  foreign.set_scope(program.device());
  foreign.set_key(program.digest());
  foreign.set_version(program.measured() ? "measured" : "surveyed");
  google::protobuf::io::StringOutputStream bytes(foreign.mutable_value());
  google::protobuf::io::GzipOutputStream compressed(&bytes);
  if (!program.SerializeToZeroCopyStream(&compressed) || !compressed.Close())
    return absl::InternalError("cannot compress the program's keys");
  foreign.set_choice(ChecksumOf(program));
  return foreign;
}

absl::StatusOr<v1::XlaProgram> ToProgram(const v1::ForeignResult& foreign) {
  // No request is larger, so neither is any program that was pushed.
  constexpr int kMostBytes = 16 << 20;
  google::protobuf::io::ArrayInputStream bytes(foreign.value().data(),
                                               static_cast<int>(foreign.value().size()));
  google::protobuf::io::GzipInputStream expanded(&bytes);
  google::protobuf::io::CodedInputStream limited(&expanded);
  limited.SetTotalBytesLimit(kMostBytes);
  v1::XlaProgram program;
  if (!program.ParseFromCodedStream(&limited) || program.digest() != foreign.key())
    return Invalid("this is no list of a program's keys");
  return program;
}

absl::Status CheckReport(const v1::ForeignResult& foreign) {
  const v1::XlaReport report = ToReport(foreign);
  if (report.key().device().empty()) return Invalid("XLA's device is missing");
  if (report.key().hlo().empty() || report.key().version() < 0)
    return Invalid("the key has no HLO, or a negative version");
  ASSIGN_OR_RETURN(const Decoded decoded, Decode(report.result()));
  return Validate(decoded);
}

absl::Status CheckProgram(const v1::ForeignResult& foreign) { return ToProgram(foreign).status(); }

void Summarize(const v1::ForeignResult& foreign, v1::ReportSummary& summary) {
  summary.set_name(Truncate(Printable(foreign.key().substr(0, 1000)), 200));
  if (foreign.kind() == kProgramKind) return summary.set_description("the keys of one program");
  const v1::XlaReport report = ToReport(foreign);
  summary.mutable_tuner()->set_version(absl::StrCat(report.key().version()));
  if (const absl::StatusOr<Decoded> decoded = Decode(report.result());
      decoded.ok() && report.has_result())
    summary.set_description(Describe(*decoded));
}

std::string StatedVersion(const Libraries& stated, const char* library) {
  const auto found = std::ranges::find(stated, library, &v1::Library::name);
  return found == stated.end() ? "" : found->version();
}

absl::StatusOr<std::string> VersionFor(const char* library, const v1::XlaKey& key,
                                       const Libraries& stated) {
  const std::string given = StatedVersion(stated, library);
  const std::string in_key =
      absl::string_view(library) == kCudnn ? CudnnVersionIn(key.device()) : "";
  if (!given.empty() && !in_key.empty() && given != in_key)
    return Invalid("XLA's device has cudnn ", in_key, ", but ", given, " was stated");
  if (!given.empty() || !in_key.empty()) return given.empty() ? in_key : given;
  return absl::FailedPreconditionError(absl::StrCat("XLA's key leaves out its ", library,
                                                    " version; state it, as in --library ", library,
                                                    "=1.2.3"));
}

absl::StatusOr<std::string> VersionFor(const Decoded& decoded, const v1::XlaKey& key,
                                       const Libraries& stated) {
  if (decoded.config.has_gemm()) return VersionFor(kCublasLt, key, stated);
  return decoded.config.has_algorithm() ? VersionFor(kCudnn, key, stated) : std::string();
}

std::vector<absl::StatusOr<v1::ForeignResult>> ReportsIn(const v1::PushXlaRequest& request) {
  std::vector<absl::StatusOr<v1::ForeignResult>> reports;
  for (const v1::XlaReport& report : request.reports())
    reports.push_back(Accept(report, request.libraries()));
  for (const std::string& bytes : request.cache_entries()) {
    absl::StatusOr<v1::XlaReport> report = ReportOfEntry(bytes);
    if (report.ok()) report->mutable_key()->set_version(request.cache_version());
    reports.push_back(report.ok() ? Accept(*std::move(report), request.libraries())
                                  : report.status());
  }
  return reports;
}

absl::StatusOr<v1::Answer> AnswerOf(const v1::ForeignResult& foreign) {
  const v1::XlaReport report = ToReport(foreign);
  ASSIGN_OR_RETURN(const Decoded decoded, Decode(report.result()));
  // A store does not know what XLA may be given, so the reader checks that again.
  RETURN_IF_ERROR(Validate(decoded));
  v1::Answer answer;
  answer.set_source(v1::SOURCE_REPORTED);
  answer.set_id(IdOf(foreign));
  answer.set_description(Describe(decoded));
  *answer.mutable_xla_result() = report.result();
  if (decoded.config.has_algorithm()) *answer.mutable_algorithm() = decoded.config.algorithm();
  return answer;
}

}  // namespace autotune::xla
