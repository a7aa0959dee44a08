#include "client/formats/csv.h"

#include <csv.h>
#include <re2/re2.h>

#include <algorithm>
#include <array>
#include <optional>
#include <set>
#include <sstream>
#include <utility>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "autotune/base/status.h"
#include "autotune/base/text.h"
#include "client/formats/cells.h"
#include "client/formats/families.h"

namespace autotune {
namespace {

using Cells = std::vector<std::string>;

constexpr int64_t kMostTitleLines = 50;
constexpr size_t kMaxRowBytes = 64 << 10;

// Calls take(first line, cells) for each row, until it returns false.
absl::Status ForEachRow(TextFile& file, char delimiter,
                        const std::function<absl::StatusOr<bool>(int64_t, const Cells&)>& take) {
  struct Row {
    Cells cells;
    bool complete = false;
  } row;
  const auto on_cell = [](void* text, size_t size, void* state) {
    static_cast<Row*>(state)->cells.push_back(Trimmed({static_cast<const char*>(text), size}));
  };
  const auto on_row = [](int /*terminator*/, void* state) {
    static_cast<Row*>(state)->complete = true;
  };
  csv_parser parser{};
  csv_init(&parser, CSV_REPALL_NL);
  const absl::Cleanup release = [&] { csv_free(&parser); };
  csv_set_delim(&parser, delimiter);

  int64_t first_line = 1;
  size_t bytes = 0;
  for (absl::string_view line;;) {
    ASSIGN_OR_RETURN(const bool more, file.ReadLine(line));
    if (!more) break;
    bytes += line.size() + 1;
    if (bytes > kMaxRowBytes) {
      return Invalid(file.Where(first_line), ": the row is longer than the limit of ",
                     FormatBytes(kMaxRowBytes), "; is a quote left open?");
    }
    csv_parse(&parser, line.data(), line.size(), on_cell, on_row, &row);
    csv_parse(&parser, "\n", 1, on_cell, on_row, &row);
    if (!row.complete) continue;
    ASSIGN_OR_RETURN(const bool go_on, take(first_line, std::exchange(row, {}).cells));
    if (!go_on) return absl::OkStatus();
    first_line = file.line_number() + 1;
    bytes = 0;
  }
  return bytes == 0 ? absl::OkStatus() : Invalid(file.Where(first_line), ": a quote is left open");
}

bool IsField(ProblemKind kind, const std::string& column) {
  return std::ranges::any_of(FieldsOf(kind),
                             [&](const FieldSpec& field) { return column == field.name; });
}

struct Header {
  // Spreadsheets separate with semicolons where the decimal mark is a comma.
  char decimal_mark() const { return delimiter == ';' ? ',' : '.'; }

  char delimiter;
  int64_t line;
  ProblemKind kind;
  Cells columns;
  // This many of the columns are fields.
  int64_t known;
};

Cells ColumnsOf(Cells cells) {
  std::ranges::transform(cells, cells.begin(), Normalized);
  while (!cells.empty() && cells.back().empty()) cells.pop_back();
  return cells;
}

// Returns the row as a header, if it names three fields.
std::optional<Header> HeaderOf(const Cells& cells, char delimiter, int64_t line) {
  const Cells columns = ColumnsOf(cells);
  const auto known = [&](ProblemKind kind) {
    return std::ranges::count_if(columns, std::bind_front(IsField, kind));
  };
  // Convolutions and matmuls both have n and k, and a matmul's types may be A, B, C and D.
  const bool has_m = std::ranges::count(columns, "m") > 0 && std::ranges::count(columns, "h") == 0;
  const ProblemKind kind = has_m || known(ProblemKind::kMatmul) > known(ProblemKind::kConvolution)
                               ? ProblemKind::kMatmul
                               : ProblemKind::kConvolution;
  if (known(kind) < 3) return std::nullopt;
  return Header{delimiter, line, kind, columns, known(kind)};
}

std::optional<Header> FirstHeader(absl::string_view head, bool may_be_comment) {
  std::optional<Header> header;
  for (const char delimiter : {',', ';', '\t'}) {
    std::istringstream stream{std::string(head)};
    TextFile file(stream, "");
    ForEachRow(file, delimiter, [&](int64_t line, const Cells& cells) {
      if (!may_be_comment && !cells.empty() && IsComment(cells[0])) return line < kMostTitleLines;
      const std::optional<Header> found = HeaderOf(cells, delimiter, line);
      if (found && (!header || found->known > std::ssize(header->columns) || line < header->line)) {
        header = found;
        return false;
      }
      return line < kMostTitleLines;
    }).IgnoreError();
  }
  return header;
}

// A header may start with a column such as "#id", but a comment above it may name fields too.
std::optional<Header> FindHeader(absl::string_view head) {
  const std::optional<Header> header = FirstHeader(head, /*may_be_comment=*/false);
  return header ? header : FirstHeader(head, /*may_be_comment=*/true);
}

bool IsRemark(const std::string& column) {
  constexpr std::array kRemarks = {"note", "notes", "comment", "comments"};
  return column.starts_with('#') || std::ranges::count(kRemarks, column) > 0;
}

// Returns whether a column that is no field may still describe the problem, as "Op(A)" does.
bool MayDescribeProblem(const std::string& column) {
  static const RE2 kWords(
      R"(^([a-or-z]|[abcd]_?t|t[ab]|ld.|mode|dir|pass|act)$|^op(_?[ab]$|\()|type|precision|trans|layout|)"
      R"(format|order|strid|pad|dilat|group|batch|alpha|beta|bias|activation|epilog|scale|direction|)"
      R"(align|tf32|accum|major|channels_|fuse)");
  return RE2::PartialMatch(column, kWords);
}

// Renames the columns that it passes over into remarks, and returns their names. To pass over one
// that is a misspelt field would tune another problem.
absl::StatusOr<std::vector<std::string>> CheckColumns(Header& header) {
  const char* kind = header.kind == ProblemKind::kMatmul ? "matmul" : "convolution";
  std::vector<std::string> fields = {"model", "count"};
  for (const FieldSpec& field : FieldsOf(header.kind)) fields.emplace_back(field.name);
  std::set<std::string> seen;
  std::vector<std::string> extra;
  std::vector<std::string> doubtful;
  std::string hint;
  for (std::string& column : header.columns) {
    if (column.empty() || IsRemark(column)) continue;
    if (std::ranges::count(fields, column) > 0) {
      if (!seen.insert(column).second)
        return Invalid("the column ", Quoted(column), " comes twice");
    } else if (const std::string near = Nearest(column, fields);
               !near.empty() || MayDescribeProblem(column)) {
      doubtful.push_back(Quoted(column));
      hint = near.empty() ? "" : absl::StrCat("did you mean ", near, "? ");
    } else {
      extra.push_back(Quoted(column));
      column.insert(0, "#");
    }
  }
  if (doubtful.empty()) return extra;
  if (doubtful.size() == 1) {
    return Invalid("the column ", doubtful[0], " is no field of a ", kind, "; ", hint,
                   hint.empty() ? "rename" : "Rename",
                   " it, or start its name with # to pass over it");
  }
  return Invalid("this is a table of ", kind, "s, but the columns ", absl::StrJoin(doubtful, ", "),
                 " are no fields of one, and may change the problem; name them as `tune ",
                 header.kind == ProblemKind::kMatmul ? "matmul" : "conv",
                 " --help` does, or start their names with # to pass over them");
}

absl::StatusOr<Fields> FieldsOfRow(const Header& header, const Cells& cells) {
  if (!std::ranges::all_of(cells, IsUtf8))
    return Invalid("this is not UTF-8 text; save the file as CSV UTF-8");
  Fields fields;
  for (size_t i = 0; i < std::max(cells.size(), header.columns.size()); ++i) {
    const std::string column = i < header.columns.size() ? header.columns[i] : "";
    if (IsRemark(column)) continue;
    if (i >= cells.size()) {
      return Invalid("the row has ", cells.size(), " cells, but the header has ",
                     header.columns.size());
    }
    // An unnamed first column is a row number.
    if (column.empty() && !cells[i].empty() && i > 0) {
      return Invalid("the cell ", Quoted(cells[i]), " is under no column of the header");
    }
    fields[column] = cells[i];
  }
  return fields;
}

// Sets the name, the model and the count.
void Tag(const Header& header, const Cells& cells, Input& input) {
  for (size_t i = 0; i < std::min(cells.size(), header.columns.size()); ++i) {
    if (cells[i].empty()) continue;
    if (header.columns[i] == "name" && !input.in_family) input.name = cells[i];
    if (header.columns[i] == "model") {
      if (Printable(cells[i]) == cells[i]) {
        input.model = cells[i];
      } else {
        input.problem = Invalid("the model's name ", Quoted(cells[i]), " is not printable");
      }
    }
    if (header.columns[i] != "count") continue;
    const absl::StatusOr<int64_t> count = ParseInteger(cells[i], header.decimal_mark());
    if (count.ok()) input.count = *count;
    if (count.value_or(0) < 1)
      input.problem = count.ok() ? Invalid("count must be 1 or more") : At("count", count.status());
  }
}

bool HoldsNoProblem(const Header& header, const Cells& cells) {
  const auto filled =
      std::ranges::count_if(cells, [](const std::string& cell) { return !cell.empty(); });
  // A name such as "#3" starts a row, and not a comment.
  const bool may_be_name = header.columns[0] == "name" || !IsField(header.kind, header.columns[0]);
  const bool comment = filled > 0 && IsComment(cells[0]) &&
                       (filled == 1 || cells.size() != header.columns.size() || !may_be_name ||
                        cells[0].starts_with("# "));
  return filled == 0 || comment ||
         (Normalized(cells[0]) == header.columns[0] && ColumnsOf(cells) == header.columns);
}

// A spreadsheet's sums of the sizes above would make a valid problem.
bool IsTotal(const Cells& cells) {
  constexpr std::array kLabels = {"total", "totals", "subtotal", "grand_total"};
  return std::ranges::count(kLabels, Normalized(cells.at(0))) > 0;
}

bool HasNumber(const Cells& cells) {
  return std::ranges::any_of(
      cells, [](const std::string& cell) { return !cell.empty() && absl::ascii_isdigit(cell[0]); });
}

// Checks the header's columns, and notes those that are passed over.
absl::Status Adopt(Header& header, const TextFile& file, const InputSink& sink) {
  const absl::StatusOr<std::vector<std::string>> extra = CheckColumns(header);
  if (!extra.ok()) return At(file.Where(header.line), extra.status());
  if (extra->empty()) return absl::OkStatus();
  return sink(
      {.problem = Invalid(file.Where(header.line), ": ignoring the ",
                          extra->size() == 1 ? "column " : "columns ", absl::StrJoin(*extra, ", ")),
       .kind = Input::kNote});
}

}  // namespace

bool IsCsv(absl::string_view head) { return FindHeader(head).has_value(); }

absl::Status ReadCsv(TextFile& file, const Defaults& defaults, const InputSink& sink) {
  std::optional<Header> header = FindHeader(file.Head());
  if (!header) return Invalid(file.name(), ": there is no CSV header");
  Header as_written = *header;
  RETURN_IF_ERROR(Adopt(*header, file, sink));
  return ForEachRow(
      file, header->delimiter, [&](int64_t line, const Cells& cells) -> absl::StatusOr<bool> {
        if (line <= header->line || HoldsNoProblem(as_written, cells)) return true;
        // Another table may follow, with other columns.
        if (const auto next =
                HasNumber(cells) ? std::nullopt : HeaderOf(cells, header->delimiter, line)) {
          header = as_written = *next;
          RETURN_IF_ERROR(Adopt(*header, file, sink));
          return true;
        }
        if (IsTotal(cells)) {
          RETURN_IF_ERROR(sink({.problem = Invalid(file.Where(line), ": ignoring a row of totals"),
                                .kind = Input::kNote}));
          return true;
        }
        const absl::StatusOr<Fields> fields = FieldsOfRow(*header, cells);
        for (Input& input :
             fields.ok() ? InputsFromFields(header->kind, *fields, defaults, header->decimal_mark())
                         : std::vector<Input>{{.problem = fields.status()}}) {
          if (std::ranges::all_of(cells, IsUtf8)) Tag(*header, cells, input);
          if (!input.problem.ok()) input.problem = At(file.Where(line), input.problem.status());
          RETURN_IF_ERROR(sink(std::move(input)));
        }
        return true;
      });
}

}  // namespace autotune
