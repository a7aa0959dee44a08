#include "client/cli/table.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "autotune/base/text.h"

namespace autotune::cli {
namespace {

constexpr int kGap = 2;
constexpr int kNarrowestText = 12;

int TotalWidth(const std::vector<int>& widths) {
  int total = -kGap;
  for (const int width : widths) total += width > 0 ? width + kGap : 0;
  return total;
}

}  // namespace

std::string Wrapped(const std::string& text, int indent, int width) {
  std::string lines;
  int column = width;
  for (const absl::string_view whole : absl::StrSplit(text, ' ', absl::SkipEmpty())) {
    const std::string word = Truncate(whole, width - indent);
    if (column + 1 + DisplayWidth(word) > width) {
      absl::StrAppend(&lines, lines.empty() ? "" : "\n", std::string(indent, ' '));
      column = indent;
    } else {
      lines += ' ';
      ++column;
    }
    lines += word;
    column += DisplayWidth(word);
  }
  return lines.empty() ? lines : lines + "\n";
}

void Table::Add(std::vector<std::string> cells, const std::string& note) {
  cells.resize(columns_.size());
  std::ranges::transform(cells, cells.begin(), Printable);
  rows_.push_back({std::move(cells), Printable(note)});
}

// 0 for a column that goes under its row.
std::vector<int> Table::Widths(int width) const {
  std::vector<int> widths(columns_.size());
  for (size_t i = 0; i < columns_.size(); ++i) {
    widths[i] = DisplayWidth(columns_[i].title);
    for (const Row& row : rows_) widths[i] = std::max(widths[i], DisplayWidth(row.cells[i]));
  }
  if (TotalWidth(widths) <= width) return widths;
  for (size_t i = 0; i < columns_.size(); ++i) {
    if (columns_[i].style == kDetail) widths[i] = 0;
  }
  for (size_t i = 0; i < columns_.size(); ++i) {
    const int excess = TotalWidth(widths) - width;
    if (columns_[i].style == kText && excess > 0) {
      widths[i] = std::max(widths[i] - excess, std::min(widths[i], kNarrowestText));
    }
  }
  return widths;
}

std::string Table::RenderRow(const Row& row, const std::vector<int>& widths, int width) const {
  std::string line;
  std::vector<std::string> details;
  for (size_t i = 0; i < columns_.size(); ++i) {
    if (widths[i] == 0) {
      if (!row.cells[i].empty()) details.push_back(row.cells[i]);
      continue;
    }
    const std::string cell = Truncate(row.cells[i], widths[i]);
    const std::string padding(widths[i] - DisplayWidth(cell), ' ');
    absl::StrAppend(&line, columns_[i].style == kNumber ? padding + cell : cell + padding,
                    std::string(kGap, ' '));
  }
  return absl::StrCat(absl::StripTrailingAsciiWhitespace(line), "\n",
                      Wrapped(absl::StrJoin(details, ": "), kGap, width),
                      Wrapped(row.note, kGap, width));
}

std::string Table::Render(int width) const {
  const std::vector<int> widths = Widths(width);
  Row titles;
  for (size_t i = 0; i < columns_.size(); ++i)
    titles.cells.push_back(widths[i] > 0 ? columns_[i].title : "");
  std::string text = RenderRow(titles, widths, width);
  for (const Row& row : rows_) text += RenderRow(row, widths, width);
  return text;
}

}  // namespace autotune::cli
