#ifndef SERVER_SERVING_PACKED_CACHE_H_
#define SERVER_SERVING_PACKED_CACHE_H_

#include <lz4.h>

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/string_view.h"

namespace autotune {

// Caches, in bounded memory, many small entries that resemble each other, as answers do. They are
// appended to a ring of segments, each compressed against the first entries of its segment. When
// the ring is full its oldest segment goes, and a hit near that end is written anew. Not
// thread-safe.
class PackedCache {
 public:
  // The limit is for a key and its value together. A larger entry is not kept.
  static constexpr size_t kMaxEntryBytes = 8 << 10;

  // The index takes up to 20 bytes more for each entry. The ring must be under 4 GiB.
  PackedCache(size_t segments, size_t segment_bytes)
      : segment_bytes_(segment_bytes), segments_(segments) {}

  // The returned value is valid until the next call.
  std::optional<absl::string_view> Find(absl::string_view key);
  void Put(absl::string_view key, absl::string_view value);

  size_t bytes() const;

 private:
  struct Segment {
    std::string dictionary;
    std::string entries;
  };

  void Append(uint32_t hash, absl::string_view entry);
  void StartNextSegment();

  const size_t segment_bytes_;
  std::vector<Segment> segments_;
  size_t newest_ = 0;
  // Maps a key's hash to its offset in the ring. Of two keys with one hash, the later is kept.
  absl::flat_hash_map<uint32_t, uint32_t> places_;
  // The compressor has the newest segment's dictionary loaded.
  LZ4_stream_t compressor_{};
  std::string unpacked_ = std::string(2 * kMaxEntryBytes, '\0');
};

}  // namespace autotune

#endif  // SERVER_SERVING_PACKED_CACHE_H_
