#include "storage/sqlite/sqlite.h"

#include <sqlite3.h>

#include <cerrno>
#include <cstring>

#include "absl/cleanup/cleanup.h"
#include "autotune/base/status.h"
#include "storage/sqlite/checked_pages.h"

namespace autotune::sqlite {
namespace {

// An operator's sqlite3 shell may hold a lock for a moment.
constexpr int kBusyTimeoutMs = 5000;

// A null pointer would bind NULL in place of an empty value.
const char* DataOf(absl::string_view bytes) { return bytes.empty() ? "" : bytes.data(); }

int Bind(sqlite3_stmt* statement, int index, const Value& value) {
  if (const auto* integer = std::get_if<int64_t>(&value)) {
    return sqlite3_bind_int64(statement, index, *integer);
  }
  if (const auto* real = std::get_if<double>(&value))
    return sqlite3_bind_double(statement, index, *real);
  if (const auto* text = std::get_if<absl::string_view>(&value)) {
    return sqlite3_bind_text64(statement, index, DataOf(*text), text->size(), SQLITE_STATIC,
                               SQLITE_UTF8);
  }
  const absl::string_view bytes = std::get<Blob>(value).bytes;
  return sqlite3_bind_blob64(statement, index, DataOf(bytes), bytes.size(), SQLITE_STATIC);
}

}  // namespace

int64_t Row::Integer(int column) const { return sqlite3_column_int64(statement_, column); }

absl::string_view Row::Bytes(int column) const {
  const auto* data = static_cast<const char*>(sqlite3_column_blob(statement_, column));
  return {data, static_cast<size_t>(sqlite3_column_bytes(statement_, column))};
}

void Connection::Closer::operator()(sqlite3* database) const { sqlite3_close(database); }
void Connection::Closer::operator()(sqlite3_stmt* statement) const { sqlite3_finalize(statement); }

absl::StatusOr<std::unique_ptr<Connection>> Connection::Open(const std::string& path, Pages pages) {
  // Counting its memory would make every allocation of every thread take one lock.
  [[maybe_unused]] static const int configured = sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0);
  sqlite3* database = nullptr;
  const int code =
      sqlite3_open_v2(path.c_str(), &database, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX,
                      pages == Pages::kChecked ? CheckedPagesVfs() : nullptr);
  std::unique_ptr<Connection> connection(new Connection(database));
  RETURN_IF_ERROR(connection->Check(code));
  connection->SetCheckpointOnClose(false);
  sqlite3_busy_timeout(database, kBusyTimeoutMs);
  return connection;
}

absl::Status Connection::Check(int code) const {
  if (code == SQLITE_OK || code == SQLITE_DONE) return absl::OkStatus();
  if (sqlite3_extended_errcode(database_.get()) == SQLITE_IOERR_DATA)
    return absl::DataLossError("a page of the file is damaged: it does not match its checksum");
  std::string message = absl::StrCat(kErrorPrefix, sqlite3_errmsg(database_.get()));
  if (const int cause = sqlite3_system_errno(database_.get()); code == SQLITE_IOERR && cause != 0) {
    absl::StrAppend(&message, " (", std::strerror(cause), ")");
    if (cause == ENOSPC || cause == EDQUOT || cause == EFBIG)
      return absl::ResourceExhaustedError(message);
  }
  if (code == SQLITE_FULL) return absl::ResourceExhaustedError(message);
  if (code == SQLITE_CORRUPT || code == SQLITE_NOTADB) return absl::DataLossError(message);
  return absl::InternalError(message);
}

absl::Status Connection::Run(const char* sql, absl::Span<const Value> values, const OnRow& on_row) {
  auto& owner = statements_[sql];
  if (owner == nullptr) {
    sqlite3_stmt* prepared = nullptr;
    RETURN_IF_ERROR(Check(sqlite3_prepare_v2(database_.get(), sql, -1, &prepared, nullptr)));
    owner.reset(prepared);
  }
  sqlite3_stmt* statement = owner.get();
  const absl::Cleanup reset = [statement] {
    sqlite3_reset(statement);
    sqlite3_clear_bindings(statement);
  };
  int index = 0;
  for (const Value& value : values) RETURN_IF_ERROR(Check(Bind(statement, ++index, value)));
  for (;;) {
    if (const int code = sqlite3_step(statement); code != SQLITE_ROW) return Check(code);
    if (on_row) RETURN_IF_ERROR(on_row(Row(statement)));
  }
}

absl::StatusOr<int64_t> Connection::Integer(const char* sql, absl::Span<const Value> values) {
  int64_t result = 0;
  RETURN_IF_ERROR(Run(sql, values, [&](const Row& row) {
    result = row.Integer(0);
    return absl::OkStatus();
  }));
  return result;
}

absl::Status Connection::RunScript(const std::string& sql) {
  return Check(sqlite3_exec(database_.get(), sql.c_str(), nullptr, nullptr, nullptr));
}

absl::Status Connection::Transaction(const std::function<absl::Status()>& body) {
  RETURN_IF_ERROR(Run("BEGIN IMMEDIATE"));
  // After some errors SQLite has rolled back already.
  absl::Cleanup roll_back = [&] { Run("ROLLBACK").IgnoreError(); };
  RETURN_IF_ERROR(body());
  RETURN_IF_ERROR(Run("COMMIT"));
  std::move(roll_back).Cancel();
  return absl::OkStatus();
}

void Connection::TryToFoldLog() {
  sqlite3_busy_timeout(database_.get(), 0);
  sqlite3_wal_checkpoint_v2(database_.get(), nullptr, SQLITE_CHECKPOINT_TRUNCATE, nullptr, nullptr);
  sqlite3_busy_timeout(database_.get(), kBusyTimeoutMs);
}

// To close a descriptor of our own would drop SQLite's locks.
std::string Connection::ReadPage(int64_t number) {
  sqlite3_file* file = nullptr;
  sqlite3_file_control(database_.get(), "main", SQLITE_FCNTL_FILE_POINTER,
                       static_cast<void*>(&file));
  std::string page(kPageBytes, '\0');
  const bool read =
      number >= 1 && file != nullptr &&
      file->pMethods->xRead(file, page.data(), kPageBytes, (number - 1) * kPageBytes) == SQLITE_OK;
  return read ? page : "";
}

absl::Status Connection::LayOutPages() {
  RETURN_IF_ERROR(RunScript(absl::StrCat("PRAGMA page_size = ", kPageBytes)));
  int reserved = kPageChecksumBytes;
  return Check(
      sqlite3_file_control(database_.get(), "main", SQLITE_FCNTL_RESERVE_BYTES, &reserved));
}

void Connection::SetCheckpointOnClose(bool enabled) {
  sqlite3_db_config(database_.get(), SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, enabled ? 0 : 1, nullptr);
}

}  // namespace autotune::sqlite
