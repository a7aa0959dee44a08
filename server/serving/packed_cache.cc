#include "server/serving/packed_cache.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "absl/hash/hash.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"

namespace autotune {
namespace {

// A segment's dictionary grows until it has this much. What was compressed against a part of it is
// read with that part.
constexpr size_t kDictionaryBytes = 8 << 10;

// A Header precedes each entry's compressed key and value.
struct Header {
  uint16_t packed_bytes;
  uint16_t dictionary_bytes;
};

uint32_t HashOfKey(absl::string_view key) { return absl::HashOf(key); }

// A key is stored after its size, so that no key passes for the start of a longer one.
absl::string_view BytesOfSize(const uint16_t& size) {
  return {reinterpret_cast<const char*>(&size), sizeof(size)};
}

}  // namespace

std::optional<absl::string_view> PackedCache::Find(absl::string_view key) {
  const uint32_t hash = HashOfKey(key);
  const auto found = places_.find(hash);
  if (found == places_.end() || key.size() > kMaxEntryBytes) return std::nullopt;
  const size_t number = found->second / segment_bytes_;
  const Segment& segment = segments_[number];
  const char* start = segment.entries.data() + found->second % segment_bytes_;
  Header header{};
  std::memcpy(&header, start, sizeof(header));
  const int size = LZ4_decompress_safe_usingDict(
      start + sizeof(header), unpacked_.data(), header.packed_bytes,
      static_cast<int>(unpacked_.size()), segment.dictionary.data(), header.dictionary_bytes);
  const absl::string_view entry(unpacked_.data(), std::max(size, 0));
  absl::string_view value = entry;
  if (!absl::ConsumePrefix(&value, BytesOfSize(key.size())) || !absl::ConsumePrefix(&value, key))
    return std::nullopt;
  const size_t age = (newest_ + segments_.size() - number) % segments_.size();
  if (age >= segments_.size() - segments_.size() / 8) Append(hash, entry);
  return value;
}

void PackedCache::Put(absl::string_view key, absl::string_view value) {
  if (key.size() + value.size() > kMaxEntryBytes) {
    places_.erase(HashOfKey(key));
    return;
  }
  Append(HashOfKey(key), absl::StrCat(BytesOfSize(key.size()), key, value));
}

void PackedCache::Append(uint32_t hash, absl::string_view entry) {
  constexpr size_t kMostPackedBytes = LZ4_COMPRESSBOUND(kMaxEntryBytes + sizeof(uint16_t));
  if (segments_[newest_].entries.size() + sizeof(Header) + kMostPackedBytes > segment_bytes_)
    StartNextSegment();
  Segment& segment = segments_[newest_];
  segment.entries.reserve(segment_bytes_);
  if (segment.dictionary.size() < kDictionaryBytes) {
    absl::StrAppend(&segment.dictionary, entry);
    LZ4_loadDict(&compressor_, segment.dictionary.data(),
                 static_cast<int>(segment.dictionary.size()));
  }
  // Compressing changes the state, and copying it is cheaper than loading the dictionary again.
  LZ4_stream_t compressor = compressor_;
  std::array<char, kMostPackedBytes> packed;
  const int size = LZ4_compress_fast_continue(&compressor, entry.data(), packed.data(),
                                              static_cast<int>(entry.size()), packed.size(), 1);
  const Header header{static_cast<uint16_t>(size),
                      static_cast<uint16_t>(segment.dictionary.size())};
  places_[hash] = newest_ * segment_bytes_ + segment.entries.size();
  segment.entries.append(reinterpret_cast<const char*>(&header), sizeof(header))
      .append(packed.data(), size);
}

void PackedCache::StartNextSegment() {
  newest_ = (newest_ + 1) % segments_.size();
  Segment& oldest = segments_[newest_];
  if (oldest.entries.empty()) return;
  absl::erase_if(places_,
                 [&](const auto& place) { return place.second / segment_bytes_ == newest_; });
  oldest.dictionary.clear();
  oldest.entries.clear();
}

size_t PackedCache::bytes() const {
  size_t total = 0;
  for (const Segment& segment : segments_)
    total += segment.dictionary.size() + segment.entries.size();
  return total;
}

}  // namespace autotune
