#include "client/run/folder.h"

#include <fcntl.h>
#include <glob.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include <array>
#include <cstring>
#include <filesystem>
#include <future>
#include <list>
#include <span>

#include "absl/cleanup/cleanup.h"
#include "absl/time/clock.h"
#include "autotune/base/status.h"
#include "autotune/base/text.h"
#include "autotune/supervisor/process.h"

namespace autotune::run {
namespace {

// A socket's path is short, and $TMPDIR may be long, or on a network.
constexpr const char* kPathPrefix = "/tmp/autotuned-run-";
constexpr const char* kLibrary = "/libautotuned_preload.so";
constexpr size_t kMaxRequestBytes = 16 << 20;

absl::Status LastError(const std::string& path) {
  return absl::FailedPreconditionError(absl::StrCat(Printable(path), ": ", std::strerror(errno)));
}

void Exchange(int fd, const Folder::Handler& handler) {
  // A process that is stopped must not hold up the run's end.
  constexpr timeval kPatience = {5, 0};
  setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &kPatience, sizeof(kPatience));
  setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &kPatience, sizeof(kPatience));
  ucred peer{};
  socklen_t size = sizeof(peer);
  getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size);
  std::string request;
  std::array<char, 64 << 10> part{};
  ssize_t count = 0;
  while (request.size() <= kMaxRequestBytes &&
         (count = TEMP_FAILURE_RETRY(recv(fd, part.data(), part.size(), 0))) > 0) {
    request.append(part.data(), count);
  }
  if (count != 0 || request.empty()) return;
  const std::string reply = handler(request, peer.pid);
  send(fd, reply.data(), reply.size(), MSG_NOSIGNAL);
}

// A run that was killed has left its folder, and no longer holds the lock on it.
void RemoveAbandoned() {
  glob_t files{};
  glob(absl::StrCat(kPathPrefix, "*/", preload::kCallCountersName).c_str(), GLOB_NOSORT, nullptr,
       &files);
  for (const char* counters : std::span(files.gl_pathv, files.gl_pathc)) {
    const std::filesystem::path folder = std::filesystem::path(counters).parent_path();
    const int fd = open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (fd < 0) continue;
    struct stat facts{};
    if (std::error_code ignored;
        fstat(fd, &facts) == 0 && facts.st_uid == geteuid() && flock(fd, LOCK_EX | LOCK_NB) == 0)
      std::filesystem::remove_all(folder, ignored);
    close(fd);
  }
  globfree(&files);
}

std::string Before(const char* variable, const std::string& first, const char* separator) {
  const absl::string_view rest = absl::NullSafeStringView(std::getenv(variable));
  return absl::StrCat(first, rest.empty() ? "" : separator, rest);
}

}  // namespace

absl::StatusOr<std::unique_ptr<Folder>> Folder::Create() {
  auto folder = std::make_unique<Folder>();
  RETURN_IF_ERROR(folder->Fill());
  return folder;
}

absl::Status Folder::Fill() {
  std::error_code error;
  libraries_ = std::filesystem::canonical(SiblingProgram("../libexec/autotuned"), error);
  if (error || !std::filesystem::exists(libraries_ + kLibrary, error))
    return absl::FailedPreconditionError(
        "this build has no libraries for `run`: CUDA was not found");
  if (libraries_.find_first_of(" :$") != std::string::npos)
    return Invalid(Quoted(libraries_),
                   " has a space, colon or dollar sign, which LD_PRELOAD cannot hold; install "
                   "autotuned elsewhere");

  RemoveAbandoned();
  std::string path = absl::StrCat(kPathPrefix, "XXXXXX");
  if (mkdtemp(path.data()) == nullptr) return LastError("/tmp");
  path_ = path;
  lock_ = open(path_.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (lock_ < 0 || flock(lock_, LOCK_EX) != 0) return LastError(path_);
  counters_ = preload::CallCounters::Create(absl::StrCat(path_, "/", preload::kCallCountersName));
  if (counters_ == nullptr) return LastError(path_);
  sockaddr_un address{AF_UNIX, {}};
  absl::StrCat(path_, "/", preload::kSocketName).copy(address.sun_path, sizeof(address.sun_path));
  listener_ = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
  if (bind(listener_, reinterpret_cast<sockaddr*>(&address), sizeof(address)) != 0 ||
      listen(listener_, SOMAXCONN) != 0) {
    return LastError(address.sun_path);
  }
  return absl::OkStatus();
}

Folder::~Folder() {
  StopServing();
  std::error_code ignored;
  if (!path_.empty()) std::filesystem::remove_all(path_, ignored);
  if (lock_ >= 0) close(lock_);
}

void Folder::Serve(Handler handler) {
  server_ = std::thread([listener = listener_, handler = std::move(handler)] {
    std::list<std::future<void>> callers;
    for (;;) {
      const int fd = accept4(listener, nullptr, nullptr, SOCK_CLOEXEC);
      // StopServing has shut the socket down.
      if (fd < 0 && errno == EINVAL) return;
      callers.remove_if([](const std::future<void>& caller) {
        return caller.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
      });
      if (fd < 0) {
        absl::SleepFor(absl::Milliseconds(20));
        continue;
      }
      const auto serve = [fd, &handler] {
        const absl::Cleanup hang_up = [fd] { close(fd); };
        Exchange(fd, handler);
      };
      try {
        callers.push_back(std::async(std::launch::async, serve));
      } catch (const std::system_error&) {
        serve();
      }
    }
  });
}

void Folder::StopServing() {
  if (listener_ < 0) return;
  shutdown(listener_, SHUT_RDWR);
  if (server_.joinable()) server_.join();
  close(std::exchange(listener_, -1));
}

Environment Folder::Variables() const {
  return {{preload::kFolderVariable, path_},
          {"LD_PRELOAD", Before("LD_PRELOAD", libraries_ + kLibrary, " ")},
          // AddressSanitizer refuses to start unless its own library is loaded first.
          {"ASAN_OPTIONS", Before("ASAN_OPTIONS", "verify_asan_link_order=0", ":")},
          {"PYTHONPATH", Before("PYTHONPATH", libraries_ + "/python", ":")}};
}

}  // namespace autotune::run
