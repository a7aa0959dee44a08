#include "storage/sqlite/store.h"

#include <spdlog/spdlog.h>

#include <map>
#include <utility>

#include "absl/hash/hash.h"
#include "autotune/base/status.h"
#include "autotune/base/text.h"
#include "storage/sqlite/losses.h"

namespace autotune {
namespace {

absl::Status LoadDevices(sqlite::Connection& connection, std::vector<v1::Device>& devices) {
  return connection.Run(
      "SELECT device FROM devices WHERE answers > 0 ORDER BY model, library, version", {},
      [&](const sqlite::Row& row) { return MergeStored(row.Bytes(0), devices.emplace_back()); });
}

absl::Status LoadRules(sqlite::Connection& connection, RuleSet& rules) {
  std::vector<v1::Rule> all;
  RETURN_IF_ERROR(tables::ForEachNote(connection, kRulePrefix, [&](v1::Record record) {
    all.push_back(std::move(*record.mutable_rule()));
    return absl::OkStatus();
  }));
  rules.Put(all);
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::unique_ptr<Store>> Store::Open(const std::string& path, bool clustered) {
  ASSIGN_OR_RETURN(std::unique_ptr<Database> database, Database::Open(path));
  std::unique_ptr<Store> store(new Store(std::move(database), clustered));
  absl::Status status = store->Load();
  if (absl::IsDataLoss(status)) status = store->Repair();
  if (!status.ok()) return At(Printable(path), status);
  return store;
}

absl::Status Store::Load() {
  return Change([&](sqlite::Connection& connection, tables::Changes& changes) -> absl::Status {
    changes.devices = changes.rules = true;
    ASSIGN_OR_RETURN(const int64_t lost, connection.Integer("SELECT 1 FROM losses LIMIT 1"));
    had_losses_ = lost != 0;
    return absl::OkStatus();
  });
}

absl::Status Store::Repair() {
  had_losses_ = true;
  // The new file can be read before it is known what it has lost.
  const bool doubted = doubts_all_.exchange(!clustered_);
  const int64_t repairs = database_->repairs();
  if (absl::Status repaired = database_->Repair(); !repaired.ok()) {
    if (database_->repairs() == repairs) doubts_all_ = doubted;
    return repaired;
  }
  // The answers have new numbers.
  uses_.Forget();
  return Load();
}

absl::StatusOr<bool> Store::WasLost(const std::string& subject) {
  int64_t lost = 0;
  if (!had_losses_) return false;
  RETURN_IF_ERROR(database_->Read([&](sqlite::Connection& connection) -> absl::Status {
    ASSIGN_OR_RETURN(lost, connection.Integer("SELECT 1 FROM losses WHERE subject = ?", {subject}));
    return absl::OkStatus();
  }));
  return lost != 0;
}

absl::Status Store::ForgetLosses() {
  return Change([](sqlite::Connection& connection, tables::Changes& changes) {
    changes.rules = true;
    return connection.Run("DELETE FROM losses");
  });
}

absl::Status Store::Trustworthy() const {
  if (!doubts_all_) return absl::OkStatus();
  if (absl::Status fault = database_->fault(); absl::IsUnavailable(fault)) return fault;
  return absl::DataLossError(
      "a part of the store was lost, so any answer may be out of date or denied; restore a backup, "
      "or accept that with `autotunectl prune losses --all`");
}

absl::Status Store::Change(
    const std::function<absl::Status(sqlite::Connection&, tables::Changes&)>& body) {
  tables::Changes changes;
  std::vector<v1::Device> devices;
  // It stays null unless a rule has changed.
  std::shared_ptr<RuleSet> rules;
  int64_t doubt = 0;
  const auto write = [&](sqlite::Connection& connection) -> absl::Status {
    RETURN_IF_ERROR(body(connection, changes));
    if (changes.devices) RETURN_IF_ERROR(LoadDevices(connection, devices));
    if (!changes.rules && changes.new_rules.empty()) return absl::OkStatus();
    ASSIGN_OR_RETURN(
        doubt,
        connection.Integer(
            "SELECT 1 FROM losses WHERE subject IN (?, ?, ?) OR subject GLOB ? || '*' LIMIT 1",
            {kLossOfLog, LossInTable("results"), LossInTable("notes"), kRulePrefix}));
    rules = std::make_shared<RuleSet>(changes.rules ? RuleSet() : *Rules());
    if (changes.rules) return LoadRules(connection, *rules);
    rules->Put(changes.new_rules);
    return absl::OkStatus();
  };
  return database_->Write(write, [&] {
    const MutexLock lock(mutex_);
    if (changes.devices) devices_ = std::move(devices);
    if (rules != nullptr) {
      rules_ = rules;
      doubts_all_ = doubt != 0 && !clustered_;
    }
    if (changes.devices || rules != nullptr || changes.replies) NextEpoch();
    for (const ResultKey& key : changes.keys) ++stripes_[StampOf(key).stripe];
  });
}

Store::Stamp Store::StampOf(const ResultKey& key) const {
  const auto stripe = static_cast<uint32_t>(absl::HashOf(key) % stripes_.size());
  return {stripe, stripes_[stripe]};
}

absl::StatusOr<std::optional<tables::Current>> Store::Current(const ResultKey& key) {
  std::optional<tables::Current> current;
  RETURN_IF_ERROR(database_->Read([&](sqlite::Connection& connection) -> absl::Status {
    ASSIGN_OR_RETURN(current, tables::CurrentOf(connection, key, clustered_));
    return absl::OkStatus();
  }));
  return current;
}

absl::StatusOr<std::vector<v1::ForeignResult>> Store::ForeignResults(const std::string& prefix,
                                                                     size_t limit) {
  std::vector<v1::ForeignResult> found;
  const absl::Status status = database_->Read([&](sqlite::Connection& connection) {
    return tables::ForEachNote(connection, prefix, [&](v1::Record record) {
      if (!record.foreign().has_withdrawal()) found.push_back(std::move(*record.mutable_foreign()));
      return found.size() < limit ? absl::OkStatus() : absl::OutOfRangeError("");
    });
  });
  if (!absl::IsOutOfRange(status)) RETURN_IF_ERROR(status);
  return found;
}

std::shared_ptr<const RuleSet> Store::Rules() const {
  const MutexLock lock(mutex_);
  return rules_;
}

std::vector<v1::Device> Store::Devices() const {
  const MutexLock lock(mutex_);
  return devices_;
}

absl::Status Store::Add(std::vector<v1::Record>& records) {
  return Change([&](sqlite::Connection& connection, tables::Changes& changes) -> absl::Status {
    for (v1::Record& record : records) {
      RETURN_IF_ERROR(tables::Add(connection, record, clustered_, changes));
    }
    return absl::OkStatus();
  });
}

absl::StatusOr<Store::Position> Store::CopiedSoFar() {
  Position position;
  RETURN_IF_ERROR(database_->Read([&](sqlite::Connection& connection) {
    return connection.Run("SELECT id, cursor, first_skipped FROM cluster", {},
                          [&](const sqlite::Row& row) {
                            position = {std::string(row.Bytes(0)), row.Integer(1), row.Integer(2)};
                            return absl::OkStatus();
                          });
  }));
  return position;
}

absl::StatusOr<std::string> Store::Identity() {
  std::string identity;
  RETURN_IF_ERROR(database_->Read([&](sqlite::Connection& connection) {
    return connection.Run("SELECT id FROM identity", {}, [&](const sqlite::Row& row) {
      identity = std::string(row.Bytes(0));
      return absl::OkStatus();
    });
  }));
  return identity;
}

absl::StatusOr<int64_t> Store::Join(const std::string& log) {
  ASSIGN_OR_RETURN(const Position known, CopiedSoFar());
  if (known.log == log) return known.cursor;
  const bool same_cluster =
      known.log.substr(0, known.log.find('/')) == log.substr(0, log.find('/'));
  const auto write = [&](sqlite::Connection& connection) {
    RETURN_IF_ERROR(connection.RunScript(
        same_cluster ? "UPDATE results SET standing = 3 WHERE standing = 1"
                     : "UPDATE results SET standing = 0 WHERE standing IN (1, 3);"
                       "DELETE FROM notes WHERE subject GLOB 'prune|*'"));
    RETURN_IF_ERROR(
        connection.RunScript("UPDATE notes SET standing = 0 WHERE standing = 1;"
                             "UPDATE build_replies SET shared = 0 WHERE shared;"
                             "DELETE FROM cluster"));
    return connection.Run("INSERT INTO cluster VALUES (?, 0, 0)", {log});
  };
  RETURN_IF_ERROR(database_->Write(write, [&] { NextEpoch(); }));
  return 0;
}

absl::StatusOr<Store::Offers> Store::Unshared(int limit) {
  Offers offers;
  std::vector<v1::Record>& records = offers.records;
  const auto take_note = [&](const sqlite::Row& row) -> absl::Status {
    ASSIGN_OR_RETURN(records.emplace_back(), tables::NoteOf(row.Bytes(0)));
    return absl::OkStatus();
  };
  const auto take_result = [&](const sqlite::Row& row) -> absl::Status {
    ASSIGN_OR_RETURN(*records.emplace_back().mutable_result(), tables::ResultAt(row, 0, false));
    records.back().set_checksum(std::string(row.Bytes(4)));
    return absl::OkStatus();
  };
  RETURN_IF_ERROR(database_->ReadSnapshot([&](sqlite::Connection& connection) {
    RETURN_IF_ERROR(connection.Run("SELECT record FROM notes WHERE standing = 0 LIMIT ?",
                                   {int64_t{limit}}, take_note));
    const int64_t room = limit - std::ssize(records);
    // A local result may replace one that is in doubt, so those go first.
    RETURN_IF_ERROR(
        connection.Run("SELECT result, failures, revision, standing, checksum FROM results"
                       " WHERE standing = 3 ORDER BY revision LIMIT ?",
                       {room}, take_result));
    offers.doubted = !records.empty() && records.back().has_result();
    if (offers.doubted) return absl::OkStatus();
    return connection.Run(
        "SELECT result, failures, revision, standing, checksum FROM results"
        " WHERE standing = 0 ORDER BY row LIMIT ?",
        {room}, take_result);
  }));
  return offers;
}

absl::Status Store::Doubt(const std::string& subject, const std::string& id) {
  return database_->Write([&](sqlite::Connection& connection) {
    RETURN_IF_ERROR(connection.Run("UPDATE notes SET standing = 0 WHERE subject = ?", {subject}));
    return connection.Run("UPDATE results SET standing = 3 WHERE id = ? AND standing = 1", {id});
  });
}

absl::Status Store::Adopt(absl::Span<const v1::Record> standing,
                          absl::Span<const v1::Record> offered, const Position* copied) {
  return Change([&](sqlite::Connection& connection, tables::Changes& changes) {
    for (const v1::Record& record : standing)
      RETURN_IF_ERROR(tables::Adopt(connection, record, changes));
    for (const v1::Record& record : offered) {
      if (record.has_result())
        RETURN_IF_ERROR(tables::Concede(connection, record.result(), changes));
    }
    if (changes.tuned_before_pruning + changes.tuned_since_pruning > 0) {
      spdlog::info(
          "the cluster has pruned answers that this store tuned by itself; dropping {} "
          "tuned before that, and keeping {} tuned since",
          changes.tuned_before_pruning, changes.tuned_since_pruning);
    }
    if (copied == nullptr) return absl::OkStatus();
    return connection.Run("UPDATE cluster SET cursor = ?, first_skipped = ? WHERE id = ?",
                          {copied->cursor, copied->first_skipped, copied->log});
  });
}

}  // namespace autotune
