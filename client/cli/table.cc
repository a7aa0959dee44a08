#include "client/cli/table.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "autotune/base/text.h"
#include "autotune/problem/device.h"

namespace autotune::cli {
namespace {

constexpr int kGap = 2;
constexpr int kNarrowestText = 12;
constexpr int kRoomyBrief = 28;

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

void Table::Add(std::vector<Cell> cells, const std::string& note) {
  cells.resize(columns_.size());
  for (Cell& cell : cells) cell.text = WithPlainModels(Printable(cell.text));
  rows_.push_back({std::move(cells), WithPlainModels(Printable(note))});
}

// The width is 0 for a column that is left out, or that goes under its row.
std::vector<int> Table::Widths(int width) const {
  std::vector<int> widths(columns_.size());
  for (size_t i = 0; i < columns_.size(); ++i) {
    for (const Row& row : rows_) widths[i] = std::max(widths[i], DisplayWidth(row.cells[i].text));
    if (widths[i] > 0) widths[i] = std::max(widths[i], DisplayWidth(columns_[i].title));
  }
  // Takes from the widest column of that style until the table fits. With `least` 0 it takes all.
  const auto narrow = [&](Style style, int least) {
    while (TotalWidth(widths) > width) {
      int* widest = nullptr;
      for (size_t i = 0; i < columns_.size(); ++i) {
        if (columns_[i].style == style && widths[i] > (widest != nullptr ? *widest : least))
          widest = &widths[i];
      }
      if (widest == nullptr) return;
      *widest = least == 0 ? 0 : *widest - 1;
    }
  };
  const std::vector<int> whole = widths;
  narrow(kDetail, 0);
  narrow(kBrief, kRoomyBrief);
  narrow(kExtra, 0);
  narrow(kBrief, kNarrowestText);
  narrow(kText, 2 * kNarrowestText);
  narrow(kBrief, 0);
  narrow(kText, kNarrowestText);
  // A column that was dropped may have left room.
  for (const Style style : {kText, kBrief}) {
    for (size_t i = 0; i < columns_.size(); ++i) {
      if (columns_[i].style == style && widths[i] > 0)
        widths[i] = std::min(whole[i], widths[i] + std::max(width - TotalWidth(widths), 0));
    }
  }
  return widths;
}

std::string Table::RenderRow(const Row& row, const std::vector<int>& widths, int width,
                             bool colour) const {
  std::string line;
  std::vector<std::string> details;
  for (size_t i = 0; i < columns_.size(); ++i) {
    const Style style = columns_[i].style;
    const auto& [whole, tone] = row.cells[i];
    if (widths[i] == 0) {
      if (style == kDetail && !whole.empty()) details.push_back(whole);
      continue;
    }
    const std::string text = Truncate(whole, widths[i]);
    const std::string padding(widths[i] - DisplayWidth(text), ' ');
    const std::string cell = Painted(text, tone, colour);
    absl::StrAppend(&line, style == kNumber || style == kExtra ? padding + cell : cell + padding,
                    std::string(kGap, ' '));
  }
  return absl::StrCat(absl::StripTrailingAsciiWhitespace(line), "\n",
                      Wrapped(absl::StrJoin(details, ": "), kGap, width),
                      Wrapped(row.note, kGap, width));
}

std::string Table::Render(int width, bool colour) const {
  const std::vector<int> widths = Widths(width);
  Row titles;
  for (size_t i = 0; i < columns_.size(); ++i)
    titles.cells.emplace_back(widths[i] > 0 ? columns_[i].title : "", Tone::kBold);
  std::string text = RenderRow(titles, widths, width, colour);
  for (const Row& row : rows_) text += RenderRow(row, widths, width, colour);
  return text;
}

}  // namespace autotune::cli
