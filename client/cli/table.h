#ifndef AUTOTUNE_CLIENT_CLI_TABLE_H_
#define AUTOTUNE_CLIENT_CLI_TABLE_H_

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

namespace autotune::cli {

// Aligned text that fits a width. Every cell is made printable.
class Table {
 public:
  enum Style : uint8_t {
    kText,
    kNumber,
    // Where the table is too wide, this text goes under its row.
    kDetail,
  };
  struct Column {
    std::string title;
    Style style = kText;
  };

  explicit Table(std::vector<Column> columns) : columns_(std::move(columns)) {}

  // Missing cells are blank. `note` goes under the row.
  void Add(std::vector<std::string> cells, const std::string& note = "");
  bool empty() const { return rows_.empty(); }

  std::string Render(int width) const;

 private:
  struct Row {
    std::vector<std::string> cells;
    std::string note;
  };

  std::vector<int> Widths(int width) const;
  std::string RenderRow(const Row& row, const std::vector<int>& widths, int width) const;

  std::vector<Column> columns_;
  std::vector<Row> rows_;
};

// Printable text, broken at spaces into indented lines.
std::string Wrapped(const std::string& text, int indent, int width);

}  // namespace autotune::cli

#endif  // AUTOTUNE_CLIENT_CLI_TABLE_H_
