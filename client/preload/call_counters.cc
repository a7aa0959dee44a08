#include "client/preload/call_counters.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>

namespace autotune::preload {
namespace {

CallCounters* Map(const std::string& path, bool create) {
  const int fd =
      open(path.c_str(), O_RDWR | O_CLOEXEC | O_NOFOLLOW | (create ? O_CREAT | O_EXCL : 0), 0600);
  if (fd < 0) return nullptr;
  // A hole in the file would end the program with SIGBUS once the disk is full.
  int error = create ? posix_fallocate(fd, 0, sizeof(CallCounters)) : 0;
  // Once the run has ended, anyone can make a file of this name.
  struct stat facts{};
  if (error == 0 && (fstat(fd, &facts) != 0 || facts.st_size != sizeof(CallCounters) ||
                     facts.st_uid != geteuid()))
    error = EINVAL;
  void* memory = MAP_FAILED;
  if (error == 0) {
    memory = mmap(nullptr, sizeof(CallCounters), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    error = errno;
  }
  close(fd);
  errno = error;
  return memory == MAP_FAILED ? nullptr : static_cast<CallCounters*>(memory);
}

}  // namespace

CallCounters* CallCounters::Create(const std::string& path) { return Map(path, true); }
CallCounters* CallCounters::Open(const std::string& path) { return Map(path, false); }

}  // namespace autotune::preload
