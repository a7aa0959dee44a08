// The layouts are those of https://www.sqlite.org/fileformat2.html.
#include "storage/sqlite/loose_rows.h"

#include <algorithm>
#include <array>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "autotune/base/status.h"
#include "storage/sqlite/checked_pages.h"

namespace autotune::sqlite {
namespace {

constexpr uint64_t kUsableBytes = kPageBytes - kPageChecksumBytes;
constexpr char kTableLeaf = 13;
// This is twice the size limit of a record.
constexpr uint64_t kLongestRowBytes = 8 << 20;

// Reads bytes in order. Past their end it gives what there is, and then nothing.
class Cursor {
 public:
  Cursor(absl::string_view bytes, uint64_t at) : rest_(absl::ClippedSubstr(bytes, at)) {}

  size_t left() const { return rest_.size(); }
  absl::string_view Bytes(uint64_t count) {
    const absl::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(taken.size());
    return taken;
  }
  uint64_t Number(uint64_t bytes) {
    uint64_t number = 0;
    for (const char byte : Bytes(bytes)) number = number << 8 | static_cast<uint8_t>(byte);
    return number;
  }
  uint64_t Varint() {
    uint64_t number = 0;
    for (int i = 0; i < 8; ++i) {
      const uint64_t byte = Number(1);
      number = number << 7 | (byte & 127);
      if (byte < 128) return number;
    }
    return number << 8 | Number(1);
  }

 private:
  absl::string_view rest_;
};

std::optional<absl::flat_hash_set<uint64_t>> FreePages(Connection& connection) {
  const std::string first = connection.ReadPage(1);
  Cursor header(first, 32);
  absl::flat_hash_set<uint64_t> pages;
  for (uint64_t trunk = header.Number(4); trunk != 0 && pages.insert(trunk).second;) {
    const std::string page = connection.ReadPage(static_cast<int64_t>(trunk));
    if (!IsSoundPage(page, static_cast<int64_t>(trunk))) return std::nullopt;
    Cursor list(page, 0);
    trunk = list.Number(4);
    for (uint64_t count = list.Number(4); count > 0 && list.left() > 0; --count)
      pages.insert(list.Number(4));
  }
  return pages.size() == header.Number(4) ? std::optional(pages) : std::nullopt;
}

struct Cell {
  int64_t rowid;
  int64_t page;
  uint64_t offset;

  auto operator<=>(const Cell&) const = default;
};

// A long row goes on in a chain of overflow pages.
std::string PayloadOf(Connection& connection, const Cell& cell) {
  constexpr uint64_t kMostLocal = kUsableBytes - 35;
  constexpr uint64_t kLeastLocal = (kUsableBytes - 12) * 32 / 255 - 23;
  const std::string leaf = connection.ReadPage(cell.page);
  Cursor cursor(leaf, cell.offset);
  const uint64_t size = std::min(cursor.Varint(), kLongestRowBytes);
  cursor.Varint();
  if (size <= kMostLocal) return std::string(cursor.Bytes(size));
  const uint64_t fitted = kLeastLocal + (size - kLeastLocal) % (kUsableBytes - 4);
  std::string payload(cursor.Bytes(fitted <= kMostLocal ? fitted : kLeastLocal));
  for (uint64_t next = cursor.Number(4); next != 0 && payload.size() < size;) {
    const std::string page = connection.ReadPage(static_cast<int64_t>(next));
    Cursor overflow(page, 0);
    next = overflow.Number(4);
    const absl::string_view part =
        overflow.Bytes(std::min(kUsableBytes - 4, size - payload.size()));
    payload.append(part.data(), part.size());
  }
  return payload;
}

// The tables that are worth saving have no reals, and no negative numbers.
std::vector<Value> ValuesOf(int64_t rowid, absl::string_view payload) {
  constexpr std::array<uint64_t, 12> kNumberBytes = {0, 1, 2, 3, 4, 6, 8, 8};
  constexpr uint64_t kOne = 9;
  const uint64_t header_bytes = Cursor(payload, 0).Varint();
  Cursor types(payload.substr(0, header_bytes), 0);
  Cursor body(payload, header_bytes);
  std::vector<Value> values = {rowid};
  for (types.Varint(); types.left() > 0;) {
    if (const uint64_t type = types.Varint(); type < kNumberBytes.size()) {
      values.emplace_back(
          static_cast<int64_t>(type == kOne ? 1 : body.Number(kNumberBytes.at(type))));
    } else {
      const absl::string_view bytes = body.Bytes((type - kNumberBytes.size()) / 2);
      values.push_back(type % 2 == 0 ? Value(Blob{bytes}) : Value(bytes));
    }
  }
  return values;
}

}  // namespace

absl::Status ForEachLooseRow(Connection& connection, const std::function<bool(int64_t)>& wanted,
                             const std::function<absl::Status(absl::Span<const Value>)>& take) {
  const auto free_pages = FreePages(connection);
  if (!free_pages) return absl::OkStatus();
  std::vector<Cell> cells;
  std::string page;
  // The first page is the schema's.
  for (int64_t number = 2; !(page = connection.ReadPage(number)).empty(); ++number) {
    if (page[0] != kTableLeaf || free_pages->contains(number)) continue;
    Cursor offsets(page, 8);
    for (uint64_t count = Cursor(page, 3).Number(2); count > 0 && offsets.left() > 0; --count) {
      const uint64_t offset = offsets.Number(2);
      Cursor cell(page, offset);
      cell.Varint();
      if (const auto rowid = static_cast<int64_t>(cell.Varint()); wanted(rowid))
        cells.push_back({rowid, number, offset});
    }
  }
  std::ranges::sort(cells);
  for (const Cell& cell : cells) {
    const std::string payload = PayloadOf(connection, cell);
    RETURN_IF_ERROR(take(ValuesOf(cell.rowid, payload)));
  }
  return absl::OkStatus();
}

}  // namespace autotune::sqlite
