// The layout of the index is that of https://www.sqlite.org/walformat.html.
#include "storage/sqlite/log_damage.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <fstream>
#include <optional>

#include "storage/sqlite/log_format.h"

namespace autotune::sqlite {
namespace {

// The -shm file starts with two copies of this header.
struct IndexHeader {
  std::array<uint32_t, 4> before;
  uint32_t committed_frames;
  std::array<uint32_t, 3> between;
  Pair salts;
  Pair checksum;

  bool operator==(const IndexHeader&) const = default;
};

bool ReadPart(std::ifstream& file, auto& part) {
  return file.read(reinterpret_cast<char*>(&part), sizeof(part)).good();
}

// The index learns of a commit only once it is synced. It is exact after a process has died, and
// may be behind after a power cut.
int64_t CommittedByIndex(const std::string& path, const Pair& salts) {
  std::ifstream file(path + "-shm", std::ios::binary);
  std::array<IndexHeader, 2> copies{};
  const bool sound = ReadPart(file, copies) && copies[0] == copies[1] && copies[0].salts == salts;
  return sound ? copies[0].committed_frames : 0;
}

}  // namespace

bool LogHasLostCommits(const std::string& path) {
  std::ifstream file(path + "-wal", std::ios::binary);
  LogHeader header{};
  if (!ReadPart(file, header)) return false;
  bool unbroken = Summed(Summed({}, header.fields), header.salts) == header.checksum;
  // Frames with other salts are left over from before the last checkpoint.
  std::optional<Pair> salts = unbroken ? std::optional(header.salts) : std::nullopt;
  int64_t kept = 0;
  int64_t last_commit = 0;
  int64_t synced = 0;
  Pair before = header.checksum;
  Frame frame{};
  for (int64_t number = 1; ReadPart(file, frame); ++number, before = frame.checksum) {
    if (!salts) salts = frame.salts;
    const bool ours = frame.salts == *salts;
    const bool sound = ours && Summed(Summed(before, frame.fields), frame.page) == frame.checksum;
    unbroken &= sound;
    // A transaction begins only once the one before it is synced.
    if (sound) synced = last_commit;
    if (ours && frame.fields[1] != 0) last_commit = number;
    if (unbroken) kept = last_commit;
  }
  return std::max(synced, salts ? CommittedByIndex(path, *salts) : 0) > kept;
}

}  // namespace autotune::sqlite
