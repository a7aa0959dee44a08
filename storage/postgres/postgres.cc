#include "storage/postgres/postgres.h"

#include <endian.h>
#include <libpq-fe.h>
#include <poll.h>
#include <pwd.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <cstring>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "autotune/base/clock.h"
#include "autotune/base/status.h"
#include "autotune/base/text.h"

namespace autotune::postgres {
namespace {

constexpr Oid kByteaOid = 17;
constexpr Oid kBigintOid = 20;
constexpr Oid kByteaArrayOid = 1001;
constexpr Oid kBigintArrayOid = 1016;
constexpr int kBinary = 1;

using Result = std::unique_ptr<PGresult, decltype(&PQclear)>;
using Options = std::unique_ptr<PQconninfoOption, decltype(&PQconninfoFree)>;

Options Parse(const std::string& url) {
  return {PQconninfoParse(url.c_str(), nullptr), PQconninfoFree};
}

std::string FirstLine(absl::string_view text) {
  return Printable(absl::StripAsciiWhitespace(text.substr(0, text.find('\n'))));
}

absl::Status Down(absl::string_view reason) {
  return absl::UnavailableError("PostgreSQL: " + FirstLine(reason));
}

absl::Status ErrorOf(const PGresult* result) {
  // These SQLSTATE prefixes mean an outage: the connection, a read-only standby, a want of
  // resources, a shutdown or a timeout, and the system. An error of libpq's own has no SQLSTATE.
  constexpr std::array kOutages = {"08", "25006", "53", "57", "58"};
  const absl::string_view state =
      absl::NullSafeStringView(PQresultErrorField(result, PG_DIAG_SQLSTATE));
  if (state.empty() || std::ranges::any_of(kOutages, [&](const char* start) {
        return absl::StartsWith(state, start);
      })) {
    return Down(PQresultErrorMessage(result));
  }
  return absl::InternalError(absl::StrCat("PostgreSQL refused a statement, with SQLSTATE ", state,
                                          ": ", FirstLine(PQresultErrorMessage(result))));
}

// A value in PostgreSQL's binary form.
struct Parameter {
  Oid type;
  std::string bytes;
};

Parameter ParameterOf(const std::string& bytes) { return {kByteaOid, bytes}; }

Parameter ParameterOf(int64_t integer) {
  const uint64_t big_endian = htobe64(integer);
  return {kBigintOid, {reinterpret_cast<const char*>(&big_endian), sizeof(big_endian)}};
}

template <typename Element>
Parameter ParameterOf(const std::vector<Element>& elements) {
  const Oid element_type = ParameterOf(Element()).type;
  Parameter array{element_type == kByteaOid ? kByteaArrayOid : kBigintArrayOid};
  const auto append = [&](size_t word) {
    const uint32_t big_endian = htobe32(word);
    array.bytes.append(reinterpret_cast<const char*>(&big_endian), sizeof(big_endian));
  };
  // The header says: one dimension, no NULL, the elements' type, their count, and the first index.
  for (const size_t word : std::array<size_t, 5>{1, 0, element_type, elements.size(), 1})
    append(word);
  for (const Element& element : elements) {
    const std::string bytes = ParameterOf(element).bytes;
    append(bytes.size());
    array.bytes += bytes;
  }
  return array;
}

// Returns a setting from the URL, or else from the environment or a service file.
std::string Setting(const Options& url, absl::string_view name) {
  const Options defaults(PQconndefaults(), PQconninfoFree);
  for (const PQconninfoOption* option : {url.get(), defaults.get()}) {
    for (; option != nullptr && option->keyword != nullptr; ++option) {
      if (option->keyword == name && option->val != nullptr) return option->val;
    }
  }
  return "";
}

absl::Status CheckRootCertificate(const Options& url) {
  const std::string mode = Setting(url, "sslmode");
  std::string path = Setting(url, "sslrootcert");
  if (!mode.starts_with("verify") || path == "system" || !Setting(url, "service").empty())
    return absl::OkStatus();
  if (path.empty()) {
    const passwd* user = getpwuid(geteuid());
    const char* home = std::getenv("HOME");
    if (home == nullptr && user != nullptr) home = user->pw_dir;
    path = absl::StrCat(absl::NullSafeStringView(home), "/.postgresql/root.crt");
  }
  if (access(path.c_str(), R_OK) == 0) return absl::OkStatus();
  return Invalid("--cluster has sslmode=", Printable(mode), ", but its root certificate ",
                 Printable(path), " cannot be read; name one with sslrootcert=FILE");
}

Rows RowsOf(const PGresult* result) {
  Rows rows(PQntuples(result));
  for (int row = 0; row < std::ssize(rows); ++row) {
    for (int column = 0; column < PQnfields(result); ++column) {
      rows[row].columns.emplace_back(PQgetvalue(result, row, column),
                                     PQgetlength(result, row, column));
    }
  }
  return rows;
}

}  // namespace

int64_t Row::Integer(int column) const {
  uint64_t big_endian = 0;
  Bytes(column).copy(reinterpret_cast<char*>(&big_endian), sizeof(big_endian));
  return static_cast<int64_t>(be64toh(big_endian));
}

absl::Status CheckUrl(const std::string& url) {
  const Options options = Parse(url);
  bool readable = options != nullptr;
  // A password with a bare @ or / spills into the parts that libpq's errors quote.
  for (const PQconninfoOption* option = options.get(); readable && option->keyword != nullptr;
       ++option) {
    const absl::string_view name = option->keyword;
    const absl::string_view value = absl::NullSafeStringView(option->val);
    if (name == "host" || name == "dbname")
      readable = value.find('@', 1) == absl::string_view::npos;
    if (name == "port")
      readable = value.find_first_not_of("0123456789,") == absl::string_view::npos;
  }
  if (readable) return CheckRootCertificate(options);
  return Invalid(
      "--cluster is not like postgresql://USER@HOST:PORT/DATABASE, with special characters "
      "percent-encoded");
}

bool HasPassword(const std::string& url) {
  const Options options = Parse(url);
  for (const PQconninfoOption* option = options.get();
       option != nullptr && option->keyword != nullptr; ++option) {
    if (option->val != nullptr && *option->dispchar == '*') return true;
  }
  return false;
}

void Connection::Closer::operator()(pg_conn* connection) const { PQfinish(connection); }

absl::Status Connection::Failure() const { return Down(PQerrorMessage(connection_.get())); }

absl::StatusOr<std::unique_ptr<Connection>> Connection::Open(const std::string& url) {
  const std::string timeout_s = absl::StrCat(absl::ToInt64Seconds(kTimeout));
  // The URL comes last, and so overrides the others.
  const std::array<const char*, 5> names = {"connect_timeout", "fallback_application_name",
                                            "target_session_attrs", "dbname", nullptr};
  const std::array<const char*, 5> values = {timeout_s.c_str(), "autotuned", "read-write",
                                             url.c_str(), nullptr};
  std::unique_ptr<Connection> self(
      new Connection(PQconnectdbParams(names.data(), values.data(), 1)));
  PGconn* raw = self->connection_.get();
  if (PQstatus(raw) != CONNECTION_OK || PQsetnonblocking(raw, 1) != 0 ||
      PQenterPipelineMode(raw) != 1)
    return self->Failure();
  PQsetNoticeProcessor(raw, [](void* /*argument*/, const char* /*notice*/) {}, nullptr);
  // Each statement must see what was committed while the one before it waited for a lock.
  RETURN_IF_ERROR(self->Run({{"SET default_transaction_isolation = 'read committed'"},
                             {"SET tcp_keepalives_idle = 30"}})
                      .status());
  return self;
}

absl::Status Connection::Send(const Statement& statement) {
  const size_t count = statement.values.size();
  std::vector<Parameter> parameters(count);
  std::vector<Oid> types(count);
  std::vector<const char*> data(count);
  std::vector<int> lengths(count);
  const std::vector<int> formats(count, kBinary);
  for (size_t i = 0; i < count; ++i) {
    parameters[i] =
        std::visit([](const auto& value) { return ParameterOf(value); }, statement.values[i]);
    types[i] = parameters[i].type;
    data[i] = parameters[i].bytes.data();
    lengths[i] = static_cast<int>(parameters[i].bytes.size());
  }
  const int sent =
      PQsendQueryParams(connection_.get(), statement.sql, static_cast<int>(count), types.data(),
                        data.data(), lengths.data(), formats.data(), kBinary);
  return sent == 1 ? absl::OkStatus() : Failure();
}

absl::Status Connection::Pump(absl::Duration wait) {
  const int unsent = PQflush(connection_.get());
  if (unsent < 0) return Failure();
  pollfd socket{PQsocket(connection_.get()),
                static_cast<int16_t>(unsent == 1 ? POLLIN | POLLOUT : POLLIN), 0};
  poll(&socket, 1, static_cast<int>(absl::ToInt64Milliseconds(wait)));
  return PQconsumeInput(connection_.get()) == 1 ? absl::OkStatus() : Failure();
}

absl::StatusOr<std::vector<Rows>> Connection::Run(const std::vector<Statement>& statements,
                                                  absl::Duration timeout) {
  PGconn* raw = connection_.get();
  // The timeout is set for the transaction, since a pooler may give each another session.
  RETURN_IF_ERROR(Send({"SELECT WHERE set_config('statement_timeout', $1::text, true) IS NULL",
                        {absl::ToInt64Milliseconds(timeout)}}));
  for (const Statement& statement : statements) RETURN_IF_ERROR(Send(statement));
  if (PQpipelineSync(raw) != 1) return Failure();
  std::vector<Rows> all;
  // Each result that comes starts the clock again.
  for (absl::Time deadline = SteadyNow() + timeout;; deadline = SteadyNow() + timeout) {
    while (PQisBusy(raw) == 1) {
      if (SteadyNow() > deadline) return Down("no reply in " + absl::FormatDuration(timeout));
      RETURN_IF_ERROR(Pump(absl::Milliseconds(100)));
    }
    const Result result(PQgetResult(raw), PQclear);
    if (PQstatus(raw) != CONNECTION_OK) return Failure();
    // A null ends each statement's results.
    if (result == nullptr) continue;
    const ExecStatusType status = PQresultStatus(result.get());
    if (status == PGRES_PIPELINE_SYNC) {
      all.erase(all.begin());
      return all;
    }
    if (status != PGRES_TUPLES_OK && status != PGRES_COMMAND_OK) return ErrorOf(result.get());
    all.push_back(RowsOf(result.get()));
  }
}

absl::StatusOr<Rows> Connection::Query(const std::vector<Statement>& statements) {
  ASSIGN_OR_RETURN(std::vector<Rows> all, Run(statements));
  Rows joined;
  for (Rows& rows : all) std::ranges::move(rows, std::back_inserter(joined));
  return joined;
}

absl::StatusOr<std::vector<std::string>> Connection::Notifications(absl::Duration wait) {
  std::vector<std::string> channels;
  for (const absl::Duration patience : {absl::ZeroDuration(), wait}) {
    if (channels.empty()) RETURN_IF_ERROR(Pump(patience));
    while (PGnotify* notification = PQnotifies(connection_.get())) {
      channels.emplace_back(notification->relname);
      PQfreemem(notification);
    }
  }
  return channels;
}

}  // namespace autotune::postgres
