// Describes SQLite's write-ahead log, after https://www.sqlite.org/fileformat2.html.
#ifndef STORAGE_SQLITE_LOG_FORMAT_H_
#define STORAGE_SQLITE_LOG_FORMAT_H_

#include <endian.h>

#include <array>
#include <cstdint>

#include "absl/types/span.h"
#include "storage/sqlite/checked_pages.h"

namespace autotune::sqlite {

using Pair = std::array<uint32_t, 2>;

// LogHeader and Frame hold their words as they lie in the file.
struct LogHeader {
  std::array<uint32_t, 4> fields;
  Pair salts;
  Pair checksum;
};

struct Frame {
  // Holds the page's number, and the database's size if this frame ends a transaction.
  Pair fields;
  Pair salts;
  Pair checksum;
  std::array<uint32_t, kPageBytes / 4> page;
};

// The sums are stored big-endian. The words count in the byte order of the host that wrote them.
inline Pair Summed(Pair stored, absl::Span<const uint32_t> words) {
  Pair sum = {be32toh(stored[0]), be32toh(stored[1])};
  for (size_t i = 0; i < words.size(); i += 2) {
    sum[0] += words[i] + sum[1];
    sum[1] += words[i + 1] + sum[0];
  }
  return {htobe32(sum[0]), htobe32(sum[1])};
}

}  // namespace autotune::sqlite

#endif  // STORAGE_SQLITE_LOG_FORMAT_H_
