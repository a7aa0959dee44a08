#include "server/admin/transfer.h"

#include <google/protobuf/util/message_differencer.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <set>

#include "autotune/base/encoded_fields.h"
#include "autotune/base/status.h"
#include "autotune/base/text.h"
#include "autotune/frameworks/frameworks.h"
#include "autotune/problem/algorithm.h"
#include "autotune/records/records.h"
#include "server/admin/diff.h"
#include "server/admin/inspect.h"
#include "server/calls.h"
#include "server/wire.h"
#include "storage/sqlite/maintenance.h"
#include "storage/sqlite/queries.h"

namespace autotune {
namespace {

using google::protobuf::util::MessageDifferencer;
using ImportOutcome = v1::ImportResponse::Outcome;

// Returns whether two results are equal, apart from their positions in a history.
bool SameTuning(v1::TuningResult a, v1::TuningResult b) {
  for (v1::TuningResult* result : {&a, &b}) {
    result->clear_id();
    result->clear_replaces();
    result->clear_revision();
    result->clear_provisional();
  }
  return MessageDifferencer::Equals(a, b);
}

// Returns a text like "12.3 us (23:2=1, noisy)".
std::string TimeAndAlgorithm(const v1::Answer& answer) {
  if (!answer.has_time_us()) return "no usable algorithm";
  return absl::StrCat(FormatTime(answer.time_us()), " (", AlgorithmKey(answer.algorithm()),
                      answer.coverage().noisy() ? ", noisy)" : ")");
}

// Two hosts time one algorithm differently, so only another algorithm can be faster.
bool IsBetter(const v1::Answer& offered, const v1::Answer& stored) {
  if (!offered.has_time_us() || offered.coverage().noisy()) return false;
  return !stored.has_time_us() || stored.coverage().noisy() ||
         (AlgorithmKey(offered.algorithm()) != AlgorithmKey(stored.algorithm()) &&
          stored.time_us() > kNoticeable * offered.time_us());
}

// Holds what a lookup would get from each of two results for one problem.
struct Rivals {
  v1::Answer offered;
  v1::Answer stored;
};

absl::StatusOr<Rivals> RivalsOf(const v1::TuningResult& offered, const v1::TuningResult& stored,
                                const RuleSet& rules) {
  Rivals rivals;
  ASSIGN_OR_RETURN(rivals.offered, DefaultAnswer(offered, rules));
  ASSIGN_OR_RETURN(rivals.stored, DefaultAnswer(stored, rules));
  return rivals;
}

absl::Status Conflict(const v1::Record& offered, const v1::Record& standing, const RuleSet& rules,
                      ImportOutcome& outcome) {
  outcome.set_kind(ImportOutcome::CONFLICT);
  if (!standing.has_result()) {
    outcome.set_reason(standing.has_rule()    ? "the store has a later rule on the same subject"
                       : standing.has_model() ? "the store has a later model of that name"
                                              : "the store has another report for the key");
    return absl::OkStatus();
  }
  ASSIGN_OR_RETURN(const Rivals rivals, RivalsOf(offered.result(), standing.result(), rules));
  outcome.set_reason(absl::StrCat("the store has another result, ", standing.result().id(),
                                  ", with ", TimeAndAlgorithm(rivals.stored),
                                  " against this one's ", TimeAndAlgorithm(rivals.offered),
                                  ", for ", standing.result().problem().key()));
  return absl::OkStatus();
}

// Each chunk has a snapshot of its own: one held for a stalled caller would make the store's log
// grow without end.
class Exporter {
 public:
  Exporter(Store& store, v1::Filter filter) : store_(store), filter_(std::move(filter)) {}

  absl::StatusOr<bool> operator()(const Send<v1::EncodedRecords>& send) {
    chunk_bytes_ = 0;
    v1::EncodedRecords chunk;
    const absl::Status status = Snapshot::Take(store_, [&](Snapshot& snapshot) {
      for (; part_ < kParts.size(); ++part_, last_subject_.clear())
        RETURN_IF_ERROR(part_ == 0 ? ReadResults(snapshot, chunk) : ReadNotes(snapshot, chunk));
      return absl::OkStatus();
    });
    if (!absl::IsOutOfRange(status)) RETURN_IF_ERROR(status);
    if (!chunk.records().empty()) send(chunk);
    return !status.ok();
  }

 private:
  // An export has the results first, and then the notes by their prefixes.
  static constexpr std::array kParts = {"", kRulePrefix, kForeignPrefix, kModelPrefix};

  absl::Status Add(std::string record, v1::EncodedRecords& chunk) {
    chunk_bytes_ += record.size();
    chunk.add_records(std::move(record));
    return chunk_bytes_ < (64 << 10) ? absl::OkStatus()
                                     : absl::OutOfRangeError("the chunk is full");
  }

  static std::string Encoded(v1::Record record) {
    // JSON has no place for the fields of a later release.
    record.DiscardUnknownFields();
    frameworks::ToExport(record);
    Seal(record);
    return record.SerializeAsString();
  }

  absl::Status ReadResults(Snapshot& snapshot, v1::EncodedRecords& chunk) {
    const std::optional<ResultKey> after = last_key_;
    const std::shared_ptr<const RuleSet> rules = store_.Rules();
    const auto take = [&](ResultKey key, std::string encoded) -> absl::Status {
      if (const v1::Rule* pin = rules->PinOf(key)) pins_.insert(SubjectOf(*pin));
      last_key_ = std::move(key);
      if (HasOnlyKnownFields(encoded, *v1::Record::descriptor()))
        return Add(std::move(encoded), chunk);
      v1::Record record;
      RETURN_IF_ERROR(MergeStored(encoded, record));
      return Add(Encoded(std::move(record)), chunk);
    };
    return snapshot.ForEachEncoded(filter_, after ? &*after : nullptr, take);
  }

  absl::Status ReadNotes(Snapshot& snapshot, v1::EncodedRecords& chunk) {
    const auto take = [&](v1::Record record) {
      last_subject_ = SubjectOf(record);
      const bool wanted = filter_.ByteSizeLong() == 0 || record.rule().kind() == v1::Rule::DENY ||
                          pins_.contains(last_subject_);
      return wanted ? Add(Encoded(std::move(record)), chunk) : absl::OkStatus();
    };
    return snapshot.ForEachNote(kParts.at(part_), take, std::string(last_subject_));
  }

  Store& store_;
  v1::Filter filter_;
  size_t part_ = 0;
  std::optional<ResultKey> last_key_;
  std::string last_subject_;
  std::set<std::string> pins_;
  size_t chunk_bytes_ = 0;
};

// A copy of the store, while it is sent.
struct BackupFile {
  // Each copy takes as much disk as the store.
  static constexpr int kMostAtOnce = 4;
  static inline std::atomic<int> count = 0;

  BackupFile() = default;
  BackupFile(const BackupFile&) = delete;
  BackupFile& operator=(const BackupFile&) = delete;
  ~BackupFile() { --count; }

  const bool allowed = ++count <= kMostAtOnce;
  std::optional<std::ifstream> stream;
};

// Sets the outcome, unless the record is to be offered.
absl::Status Screen(Snapshot& snapshot, const RuleSet& rules, const v1::ImportRequest& request,
                    v1::Record& record, ImportOutcome& outcome) {
  if (!record.has_result()) {
    return snapshot.ForEachNote(SubjectOf(record), [&](const v1::Record& stored) {
      if (MessageDifferencer::Equals(stored, record)) outcome.set_kind(ImportOutcome::UNCHANGED);
      return absl::OkStatus();
    });
  }
  v1::TuningResult& result = *record.mutable_result();
  result.clear_provisional();
  ASSIGN_OR_RETURN(const std::vector<Listed> history, snapshot.History(ResultKey::Of(result)));
  if (history.empty()) return absl::OkStatus();
  const v1::TuningResult& current = history[0].result;
  const bool had =
      std::ranges::any_of(history, [&](const Listed& l) { return SameTuning(l.result, result); });
  const bool id_taken =
      std::ranges::any_of(history, [&](const Listed& l) { return l.result.id() == result.id(); });
  bool replace = request.replace();
  if (request.keep_faster() && !replace && !had) {
    ASSIGN_OR_RETURN(const Rivals rivals, RivalsOf(result, current, rules));
    replace = IsBetter(rivals.offered, rivals.stored);
    if (!replace) {
      outcome.set_kind(ImportOutcome::NOT_FASTER);
      return absl::OkStatus();
    }
  }
  if (replace ? SameTuning(current, result) : had) {
    outcome.set_kind(ImportOutcome::UNCHANGED);
  } else if (replace) {
    result.set_id(NewResultId());
    result.set_replaces(current.id());
  } else if (id_taken) {
    v1::Record standing;
    *standing.mutable_result() = current;
    return Conflict(record, standing, rules, outcome);
  }
  return absl::OkStatus();
}

// `encoded` starts at the request's first record.
absl::Status ImportSome(Store& store, Committer& committer, v1::ImportRequest& request,
                        EncodedItems encoded, v1::ImportResponse& response) {
  // Committing replaces each record by the one that stands. Its bytes are cheaper than a copy.
  struct Offer {
    std::string id;
    std::string encoded;
    ImportOutcome* outcome;
  };
  std::vector<Offer> offers;
  std::vector<v1::Record> standing;
  const std::shared_ptr<const RuleSet> rules = store.Rules();
  RETURN_IF_ERROR(Snapshot::Take(store, [&](Snapshot& snapshot) {
    for (v1::Record& record : *request.mutable_records()) {
      ImportOutcome& outcome = *response.add_outcomes();
      const absl::string_view bytes = encoded.Next();
      if (const absl::Status valid = frameworks::FromExport(record); !valid.ok()) {
        outcome.set_kind(ImportOutcome::INVALID);
        outcome.set_reason(std::string(valid.message()));
        continue;
      }
      // A note is compared with the stored one as a whole.
      if (!record.has_result()) Seal(record);
      RETURN_IF_ERROR(Screen(snapshot, *rules, request, record, outcome));
      if (outcome.kind() != ImportOutcome::KIND_UNSPECIFIED) continue;
      offers.push_back({record.result().id(),
                        record.has_result() ? std::string(bytes) : record.SerializeAsString(),
                        &outcome});
      standing.push_back(std::move(record));
    }
    return absl::OkStatus();
  }));
  RETURN_IF_ERROR(committer.Commit(standing));
  for (size_t i = 0; i < offers.size(); ++i) {
    const Offer& offer = offers[i];
    v1::Record offered;
    const bool same_result = standing[i].has_result() && standing[i].result().id() == offer.id;
    if (!same_result) RETURN_IF_ERROR(MergeStored(offer.encoded, offered));
    if (same_result || MessageDifferencer::Equals(offered, standing[i])) {
      offer.outcome->set_kind(ImportOutcome::ADDED);
    } else {
      RETURN_IF_ERROR(Conflict(offered, standing[i], *rules, *offer.outcome));
    }
  }
  return absl::OkStatus();
}

}  // namespace

Refill<v1::EncodedRecords> Export(Store& store, const v1::ExportRequest& request) {
  return Exporter(store, request.filter());
}

absl::StatusOr<v1::ImportResponse> Import(Store& store, Committer& committer,
                                          absl::string_view request) {
  v1::ImportRequest some;
  ASSIGN_OR_RETURN(EncodedItems records,
                   EncodedItems::Split(request, v1::ImportRequest::kRecordsFieldNumber, some));
  RETURN_IF_ERROR(CheckLimits(records.size(), "", {}));
  v1::ImportResponse response;
  for (; records.size() > 0; some.clear_records()) {
    const EncodedItems first = records;
    RETURN_IF_ERROR(records.ParseSome(*some.mutable_records()));
    RETURN_IF_ERROR(ImportSome(store, committer, some, first, response));
  }
  return response;
}

Refill<v1::BackupResponse> Backup(Store& store) {
  return [&store, file = std::make_shared<BackupFile>()](
             const Send<v1::BackupResponse>& send) -> absl::StatusOr<bool> {
    if (!file->allowed) {
      return absl::ResourceExhaustedError(
          absl::StrCat(BackupFile::kMostAtOnce, " backups are under way; try again later"));
    }
    if (!file->stream) {
      store.uses().Save().IgnoreError();
      ASSIGN_OR_RETURN(file->stream, BackUp(store.database()));
    }
    v1::BackupResponse chunk;
    std::string& data = *chunk.mutable_data();
    data.resize(1 << 20);
    data.resize(file->stream->read(data.data(), std::ssize(data)).gcount());
    if (!data.empty()) send(chunk);
    if (file->stream->good() || file->stream->eof()) return file->stream->good();
    return absl::InternalError("cannot read the copy of the store");
  };
}

}  // namespace autotune
