// Owns and wraps a SQLite connection. Values reach SQL only as bound parameters.
#ifndef STORAGE_SQLITE_SQLITE_H_
#define STORAGE_SQLITE_SQLITE_H_

#include <cstdint>
#include <functional>
#include <initializer_list>
#include <memory>
#include <string>
#include <variant>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"

struct sqlite3;
struct sqlite3_stmt;

namespace autotune::sqlite {

struct Blob {
  absl::string_view bytes;
};
using Value = std::variant<int64_t, double, absl::string_view, Blob>;

// Every error of SQLite's own starts with this prefix.
inline constexpr const char* kErrorPrefix = "SQLite: ";

// A Row is valid only during the callback that receives it.
class Row {
 public:
  explicit Row(sqlite3_stmt* statement) : statement_(statement) {}

  int64_t Integer(int column) const;
  // Reads a column of text or a blob.
  absl::string_view Bytes(int column) const;

 private:
  sqlite3_stmt* statement_;
};

// A full disk is RESOURCE_EXHAUSTED, a damaged file is DATA_LOSS, and any other error is INTERNAL.
// Not thread-safe.
class Connection {
 public:
  using OnRow = std::function<absl::Status(const Row&)>;

  // kChecked is for a file that is blank, or was written so: see checked_pages.h. What is written
  // kUnchecked to such a file counts as damage.
  enum class Pages : uint8_t { kChecked, kUnchecked };
  static absl::StatusOr<std::unique_ptr<Connection>> Open(const std::string& path,
                                                          Pages pages = Pages::kChecked);

  // Runs one statement, which stays prepared for the next time.
  absl::Status Run(const char* sql, absl::Span<const Value> values = {},
                   const OnRow& on_row = nullptr);
  // Returns the first column of the last row, or 0 if there is no row.
  absl::StatusOr<int64_t> Integer(const char* sql, absl::Span<const Value> values = {});
  // Runs several statements, without parameters.
  absl::Status RunScript(const std::string& sql);
  // Commits if `body` succeeds, else rolls back.
  absl::Status Transaction(const std::function<absl::Status()>& body);

  // Sets whether closing folds the write-ahead log into the file. At first it does not.
  void SetCheckpointOnClose(bool enabled);
  // Folds the log into the file and empties it, unless it would have to wait for a reader.
  void TryToFoldLog();
  // Reads a page from the file, not its log. Returns "" if there is none. Pages count from 1.
  std::string ReadPage(int64_t number);
  // Gives a blank file's pages the size, and the room for a checksum, that kChecked needs.
  absl::Status LayOutPages();

 private:
  struct Closer {
    void operator()(sqlite3* database) const;
    void operator()(sqlite3_stmt* statement) const;
  };

  explicit Connection(sqlite3* database) : database_(database) {}
  absl::Status Check(int code) const;

  std::unique_ptr<sqlite3, Closer> database_;
  absl::flat_hash_map<std::string, std::unique_ptr<sqlite3_stmt, Closer>> statements_;
};

}  // namespace autotune::sqlite

#endif  // STORAGE_SQLITE_SQLITE_H_
