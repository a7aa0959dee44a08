// Owns and wraps a PostgreSQL connection. Values reach SQL only as bound parameters.

#ifndef STORAGE_POSTGRES_POSTGRES_H_
#define STORAGE_POSTGRES_POSTGRES_H_

#include <cstdint>
#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"

struct pg_conn;

namespace autotune::postgres {

// A Value is a bigint, a bytea, or an array of either.
using Value = std::variant<int64_t, std::string, std::vector<int64_t>, std::vector<std::string>>;

struct Statement {
  const char* sql;
  std::vector<Value> values;
};

// Every column must be a bigint or a bytea. NULL reads as 0, or as empty.
struct Row {
  int64_t Integer(int column) const;
  const std::string& Bytes(int column) const { return columns.at(column); }
  std::vector<std::string> columns;
};
using Rows = std::vector<Row>;

// Returns INVALID_ARGUMENT if libpq cannot read the URL, or if the URL asks to verify the server
// and there is no root certificate to do it with. The error does not quote the URL.
absl::Status CheckUrl(const std::string& url);
bool HasPassword(const std::string& url);

// INTERNAL means that a working server refused a statement. Every other error is UNAVAILABLE.
// Either leaves the connection useless. Not thread-safe.
class Connection {
 public:
  // The timeout applies to connecting and to each Run. A server that hangs counts as down.
  static constexpr absl::Duration kTimeout = absl::Seconds(5);

  // Of several hosts it takes the first that accepts writes, unless the URL says otherwise.
  static absl::StatusOr<std::unique_ptr<Connection>> Open(const std::string& url);

  // Runs one transaction in one round trip, so that locks are held briefly, and returns each
  // statement's rows. One that starts with BEGIN stays open until a later Run commits it. The
  // server cancels a statement after `timeout` too, so none outlives its connection.
  absl::StatusOr<std::vector<Rows>> Run(const std::vector<Statement>& statements,
                                        absl::Duration timeout = kTimeout);
  // Calls Run, and joins the rows of all the statements.
  absl::StatusOr<Rows> Query(const std::vector<Statement>& statements);

  // Returns the channels that have been notified. It waits up to `wait` if there are none yet.
  absl::StatusOr<std::vector<std::string>> Notifications(absl::Duration wait);

 private:
  struct Closer {
    void operator()(pg_conn* connection) const;
  };

  explicit Connection(pg_conn* connection) : connection_(connection) {}
  absl::Status Failure() const;
  absl::Status Send(const Statement& statement);
  // Sends what is queued, and reads what has come, waiting up to `wait` for either.
  absl::Status Pump(absl::Duration wait);

  std::unique_ptr<pg_conn, Closer> connection_;
};

}  // namespace autotune::postgres

#endif  // STORAGE_POSTGRES_POSTGRES_H_
