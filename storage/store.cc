#include "storage/store.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <filesystem>
#include <utility>

#include "autotune/base/status.h"
#include "autotune/base/text.h"
#include "autotune/problem/algorithm.h"
#include "autotune/problem/device.h"
#include "storage/schema.h"

namespace autotune {
namespace {

using sqlite::Blob;
using sqlite::Connection;
using sqlite::Row;

constexpr size_t kMostIdleReaders = 8;

absl::Status MergeStored(absl::string_view bytes, google::protobuf::MessageLite& message) {
  if (message.MergeFromString(std::string(bytes))) return absl::OkStatus();
  return absl::DataLossError(absl::StrCat("a stored ", message.GetTypeName(), " is damaged"));
}

absl::Status SelectReply(Connection& connection, const std::string& build_id,
                         const v1::Constraints& constraints, const ResultKey& key,
                         std::optional<v1::Answer>& answer) {
  return connection.Run(
      "SELECT answer FROM build_replies WHERE build_id = ? AND problem = ? AND model = ?"
      " AND library = ? AND version = ? AND cache_state = ? AND constraints = ?",
      {build_id, key.problem, key.model, key.library, key.version, int64_t{key.cache_state},
       ConstraintsKey(constraints)},
      [&](const Row& row) { return MergeStored(row.Bytes(0), answer.emplace()); });
}

}  // namespace

ResultKey ResultKey::Of(const v1::TuningResult& result) {
  return {result.problem().key(), ModelOf(result.device()), result.library().name(),
          result.library().version(), result.cache_state()};
}

absl::StatusOr<std::unique_ptr<Store>> Store::Open(const std::string& path) {
  // An absolute path cannot be taken for ":memory:" or a "file:" URI.
  std::error_code ignored;
  std::unique_ptr<Store> store(new Store(std::filesystem::absolute(path, ignored)));
  if (const absl::Status status = store->Initialize(); !status.ok()) {
    return At(Printable(path), status);
  }
  return store;
}

absl::Status Store::Initialize() {
  lock_fd_ = open(path_.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0644);
  if (lock_fd_ < 0) return absl::UnavailableError(std::strerror(errno));
  if (flock(lock_fd_, LOCK_EX | LOCK_NB) != 0) {
    if (errno != EWOULDBLOCK) return absl::UnavailableError(std::strerror(errno));
    return absl::FailedPreconditionError("another daemon is using this store");
  }
  ASSIGN_OR_RETURN(writer_, Connection::Open(path_));
  RETURN_IF_ERROR(Migrate(*writer_, Migrations()));
  return LoadDevices();
}

// Closing any descriptor of a file drops the process's POSIX locks on it, SQLite's included. So
// the lock goes last.
Store::~Store() {
  idle_readers_.clear();
  writer_.reset();
  if (lock_fd_ >= 0) close(lock_fd_);
}

absl::Status Store::Read(const std::function<absl::Status(Connection&)>& body) {
  std::unique_ptr<Connection> reader;
  if (const std::lock_guard lock(mutex_); !idle_readers_.empty()) {
    reader = std::move(idle_readers_.back());
    idle_readers_.pop_back();
  }
  if (reader == nullptr) {
    ASSIGN_OR_RETURN(reader, Connection::Open(path_));
  }
  const absl::Status status = body(*reader);
  const std::lock_guard lock(mutex_);
  if (idle_readers_.size() < kMostIdleReaders) idle_readers_.push_back(std::move(reader));
  return status.ok() ? status : At("cannot read the store", status);
}

absl::Status Store::Write(const std::function<absl::Status(Connection&)>& body) {
  const std::lock_guard lock(write_mutex_);
  const absl::Status status = writer_->Transaction([&] { return body(*writer_); });
  return status.ok() ? status : At("cannot write to the store", status);
}

absl::StatusOr<std::optional<v1::TuningResult>> Store::Latest(const ResultKey& key,
                                                              Failures failures) {
  std::optional<v1::TuningResult> result;
  RETURN_IF_ERROR(Read([&](Connection& connection) {
    return connection.Run(
        "SELECT result, iif(?, failures, '') FROM results WHERE problem = ? AND model = ?"
        " AND library = ? AND version = ? AND cache_state = ? ORDER BY revision DESC LIMIT 1",
        {int64_t{failures == Failures::kInclude}, key.problem, key.model, key.library, key.version,
         int64_t{key.cache_state}},
        [&](const Row& row) {
          RETURN_IF_ERROR(MergeStored(row.Bytes(0), result.emplace()));
          return MergeStored(row.Bytes(1), *result);
        });
  }));
  return result;
}

absl::StatusOr<v1::TuningResult> Store::Append(v1::TuningResult result) {
  const ResultKey key = ResultKey::Of(result);
  v1::TuningResult failures;
  failures.mutable_failures()->Swap(result.mutable_failures());
  v1::Device device = result.device();
  device.clear_libraries();
  *device.add_libraries() = result.library();

  RETURN_IF_ERROR(Write([&](Connection& connection) -> absl::Status {
    ASSIGN_OR_RETURN(
        const int64_t last,
        connection.Integer(
            "SELECT max(revision) FROM results WHERE problem = ? AND model = ?"
            " AND library = ? AND version = ? AND cache_state = ?",
            {key.problem, key.model, key.library, key.version, int64_t{key.cache_state}}));
    result.set_revision(last + 1);
    RETURN_IF_ERROR(connection.Run(
        "INSERT INTO results VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
        {key.problem, key.model, key.library, key.version, int64_t{key.cache_state}, last + 1,
         Blob{result.SerializeAsString()}, Blob{failures.SerializeAsString()}}));
    return connection.Run("INSERT OR IGNORE INTO devices VALUES (?, ?, ?, ?)",
                          {key.model, key.library, key.version, Blob{device.SerializeAsString()}});
  }));
  RETURN_IF_ERROR(LoadDevices());
  failures.mutable_failures()->Swap(result.mutable_failures());
  return result;
}

absl::Status Store::LoadDevices() {
  const std::lock_guard write_lock(write_mutex_);
  std::vector<v1::Device> devices;
  RETURN_IF_ERROR(writer_->Run(
      "SELECT device FROM devices ORDER BY model, library, version", {},
      [&](const Row& row) { return MergeStored(row.Bytes(0), devices.emplace_back()); }));
  const std::lock_guard lock(mutex_);
  devices_ = std::move(devices);
  return absl::OkStatus();
}

std::vector<v1::Device> Store::Devices() const {
  const std::lock_guard lock(mutex_);
  return devices_;
}

absl::StatusOr<std::optional<v1::Answer>> Store::FirstReply(const std::string& build_id,
                                                            const v1::Constraints& constraints,
                                                            const ResultKey& key) {
  std::optional<v1::Answer> answer;
  RETURN_IF_ERROR(Read([&](Connection& connection) {
    return SelectReply(connection, build_id, constraints, key, answer);
  }));
  return answer;
}

absl::Status Store::Freeze(const std::string& build_id, const v1::Constraints& constraints,
                           absl::Span<const Reply> replies) {
  if (replies.empty()) return absl::OkStatus();
  return Write([&](Connection& connection) {
    for (const auto& [key, answer] : replies) {
      std::optional<v1::Answer> first;
      RETURN_IF_ERROR(SelectReply(connection, build_id, constraints, key, first));
      if (first) {
        *answer = *std::move(first);
        continue;
      }
      RETURN_IF_ERROR(connection.Run(
          "INSERT INTO build_replies (build_id, problem, model, library, version, cache_state,"
          " constraints, answer) VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
          {build_id, key.problem, key.model, key.library, key.version, int64_t{key.cache_state},
           ConstraintsKey(constraints), Blob{answer->SerializeAsString()}}));
    }
    return absl::OkStatus();
  });
}

}  // namespace autotune
