#include "client/formats/xla_cache_file.h"

#include <re2/re2.h>

#include <string>

#include "autotune/base/status.h"
#include "autotune/base/text.h"
#include "autotune/frameworks/xla/cache.h"

namespace autotune {
namespace {

constexpr size_t kMaxCacheBytes = 256 << 20;

enum class CacheForm : uint8_t { kNone, kEntry, kWhole, kText };

// Both binary forms start with the device's fingerprint, an entry's three messages deep.
CacheForm CacheFormOf(absl::string_view head) {
  static const RE2 kEntry(R"((?s)^\n.{1,2}\n.\n\x10[0-9a-f]{16})", RE2::Latin1);
  static const RE2 kWhole(
      R"((?s)^(\n\x10[0-9a-f]{16}(\x12|\x1a|$)|\x1a.{1,2}\n.{1,2}\n.\n\x10[0-9a-f]{16}))",
      RE2::Latin1);
  static const RE2 kText(R"(^(\s|#.*)*(device_scope\s*:|entries\s*\{))", RE2::Latin1);
  const auto is = [&](const RE2& form) {
    return RE2::PartialMatch({head.data(), head.size()}, form);
  };
  if (is(kEntry)) return CacheForm::kEntry;
  if (is(kWhole)) return CacheForm::kWhole;
  return is(kText) ? CacheForm::kText : CacheForm::kNone;
}

}  // namespace

bool IsXlaCache(absl::string_view head) { return CacheFormOf(head) != CacheForm::kNone; }

absl::Status ReadXlaCache(TextFile& file, const InputSink& sink) {
  const CacheForm form = CacheFormOf(file.Head());
  if (form == CacheForm::kText) {
    return Invalid(file.name(),
                   ": this is XLA's cache as text, whose configs differ with each "
                   "release; have XLA write it to a name that ends in .pb");
  }
  std::string bytes;
  for (absl::string_view part; !(part = file.ReadBytes(1 << 16)).empty();) {
    absl::StrAppend(&bytes, part);
    if (bytes.size() > kMaxCacheBytes)
      return Invalid(file.name(), ": it is larger than the limit of ", FormatBytes(kMaxCacheBytes));
  }
  v1::XlaCache cache;
  if (form == CacheForm::kEntry) {
    cache.add_entries(bytes);
  } else if (!cache.ParseFromString(bytes)) {
    return Invalid(file.name(), ": XLA's cache is cut off or damaged");
  }
  for (int i = 0; i < cache.entries_size(); ++i) {
    Input input{.where = form == CacheForm::kEntry ? file.name()
                                                   : absl::StrCat(file.name(), ", entry ", i + 1)};
    if (const absl::StatusOr<v1::XlaReport> report = xla::ReportOfEntry(cache.entries(i));
        report.ok()) {
      input.kind = Input::kFusion;
      input.xla_key = report->key();
      input.xla_result = report->result();
    } else {
      input.problem = At(input.where, report.status());
    }
    RETURN_IF_ERROR(sink(std::move(input)));
  }
  return absl::OkStatus();
}

}  // namespace autotune
