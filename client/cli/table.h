#ifndef AUTOTUNE_CLIENT_CLI_TABLE_H_
#define AUTOTUNE_CLIENT_CLI_TABLE_H_

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "client/cli/colour.h"

namespace autotune::cli {

// Lays out aligned text to fit a width. Every cell is made printable, and an empty column is left
// out.
class Table {
 public:
  // If the table is too wide, the last three styles give way first, and then kText is cut.
  enum Style : uint8_t {
    kText,
    kNumber,
    // This text moves under its row, whole.
    kDetail,
    // This number is left out.
    kExtra,
    // This text is cut, and at last left out.
    kBrief,
  };
  struct Column {
    std::string title;
    Style style = kText;
  };
  struct Cell {
    // NOLINTBEGIN(google-explicit-constructor): a row is a list of strings.
    Cell(std::string own_text = "", Tone own_tone = Tone::kPlain)
        : text(std::move(own_text)), tone(own_tone) {}
    Cell(const char* own_text) : text(own_text) {}
    // NOLINTEND(google-explicit-constructor)

    std::string text;
    Tone tone = Tone::kPlain;
  };

  explicit Table(std::vector<Column> columns) : columns_(std::move(columns)) {}

  // Missing cells are blank. `note` goes under the row.
  void Add(std::vector<Cell> cells, const std::string& note = "");
  bool empty() const { return rows_.empty(); }

  std::string Render(int width, bool colour = false) const;

 private:
  struct Row {
    std::vector<Cell> cells;
    std::string note;
  };

  std::vector<int> Widths(int width) const;
  std::string RenderRow(const Row& row, const std::vector<int>& widths, int width,
                        bool colour) const;

  std::vector<Column> columns_;
  std::vector<Row> rows_;
};

// Breaks printable text at spaces into indented lines.
std::string Wrapped(const std::string& text, int indent, int width);

}  // namespace autotune::cli

#endif  // AUTOTUNE_CLIENT_CLI_TABLE_H_
