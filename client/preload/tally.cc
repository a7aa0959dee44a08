#include "client/preload/tally.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <functional>

namespace autotune::preload {

Tally* Tally::Create(const std::string& path) { return Map(path, true); }
Tally* Tally::Open(const std::string& path) { return Map(path, false); }

Tally* Tally::Map(const std::string& path, bool create) {
  const int fd =
      open(path.c_str(), O_RDWR | O_CLOEXEC | O_NOFOLLOW | (create ? O_CREAT | O_EXCL : 0), 0600);
  if (fd < 0) return nullptr;
  // A hole in the file would end the program with SIGBUS once the disk is full.
  int error = create ? posix_fallocate(fd, 0, sizeof(Tally)) : 0;
  // Once the run has ended, anyone can make a file of this name.
  struct stat facts{};
  if (error == 0 &&
      (fstat(fd, &facts) != 0 || facts.st_size != sizeof(Tally) || facts.st_uid != geteuid()))
    error = EINVAL;
  void* memory = MAP_FAILED;
  if (error == 0) {
    memory = mmap(nullptr, sizeof(Tally), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    error = errno;
  }
  close(fd);
  errno = error;
  return memory == MAP_FAILED ? nullptr : static_cast<Tally*>(memory);
}

// Two calls with one 64-bit hash would only be counted together.
Tally::Counter& Tally::Find(std::string_view bytes) {
  constexpr uint64_t kMostProbes = 64;
  const uint64_t hash = std::max<uint64_t>(std::hash<std::string_view>()(bytes), 1);
  for (uint64_t probe = 0; probe < kMostProbes; ++probe) {
    Slot& slot = slots_[(hash + probe) % kMostCalls];
    uint64_t held = slot.hash;
    if (held == 0 && slot.hash.compare_exchange_strong(held, hash)) {
      slot.size = bytes.copy(slot.bytes.data(), slot.bytes.size());
      return slot.count;
    }
    if (held == hash) return slot.count;
  }
  return without_room_;
}

}  // namespace autotune::preload
