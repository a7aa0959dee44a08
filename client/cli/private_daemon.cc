#include "client/cli/private_daemon.h"

#include <fcntl.h>
#include <poll.h>
#include <pwd.h>
#include <re2/re2.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <optional>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_replace.h"
#include "autotune/base/clock.h"
#include "autotune/base/private_folder.h"
#include "autotune/base/status.h"
#include "autotune/base/text.h"
#include "autotune/supervisor/process.h"
#include "autotune/v1/private.pb.h"
#include "autotuned/connection.h"
#include "client/cli/output.h"

namespace autotune::cli {
namespace {

// A daemon starts within a second, unless it has a large store to migrate or repair.
constexpr absl::Duration kPatience = absl::Seconds(30);
constexpr off_t kMaxLogBytes = 10 << 20;

absl::Status LastError(const std::string& path) {
  return absl::UnavailableError(absl::StrCat(Printable(path), ": ", std::strerror(errno)));
}

// Returns the folder that an XDG variable names, or its default in the home folder, or else "".
std::string XdgFolder(const char* variable, const char* in_home) {
  const auto absolute = [](const char* path) { return path != nullptr && *path == '/'; };
  if (const char* named = std::getenv(variable); absolute(named)) return named;
  const char* home = std::getenv("HOME");
  if (!absolute(home)) {
    const passwd* user = getpwuid(geteuid());
    home = user != nullptr ? user->pw_dir : nullptr;
  }
  return absolute(home) ? absl::StrCat(home, in_home) : "";
}

// Returns the process that listens on the socket, if one does and it is this user's. The result is
// 0 for one in another PID namespace.
std::optional<pid_t> ListenerAt(const std::string& path) {
  sockaddr_un address{AF_UNIX, {}};
  path.copy(address.sun_path, sizeof(address.sun_path) - 1);
  const int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
  const absl::Cleanup hang_up = [fd] { close(fd); };
  if (connect(fd, reinterpret_cast<sockaddr*>(&address), sizeof(address)) != 0)
    return errno == EAGAIN ? std::optional(0) : std::nullopt;
  ucred peer{};
  socklen_t size = sizeof(peer);
  const bool ours =
      getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 && peer.uid == geteuid();
  return ours ? std::optional(peer.pid) : std::nullopt;
}

template <typename Response>
absl::StatusOr<Response> Call(const std::string& socket, const char* method,
                              const Connection::Message& request) {
  ASSIGN_OR_RETURN(const auto connection, Connection::Create({.addresses = "unix:" + socket}));
  auto response = connection->Call<Response>(absl::StrCat("/autotune.wire.PrivateDaemon/", method),
                                             request, absl::Now() + absl::Seconds(3));
  if (!absl::IsDeadlineExceeded(response.status())) return response;
  return absl::DeadlineExceededError("your private daemon does not answer in time");
}

enum class State : uint8_t { kGone, kOutdated, kServing };

absl::StatusOr<State> StateAt(const std::string& socket) {
  if (!ListenerAt(socket)) return State::kGone;
  const auto daemon =
      Call<wire::DaemonDescription>(socket, "Describe", wire::DescribeDaemonRequest());
  if (absl::IsUnavailable(daemon.status())) return State::kGone;
  RETURN_IF_ERROR(daemon.status());
  // A newer daemon stays, since this release may be unable to open its store.
  return daemon->uninstalled() || strverscmp(daemon->version().c_str(), AUTOTUNE_VERSION) < 0
             ? State::kOutdated
             : State::kServing;
}

std::string LastLineOf(const std::string& path) {
  std::ifstream file(path);
  std::string last;
  for (std::string line; std::getline(file, line);) last = line;
  return Printable(last);
}

}  // namespace

absl::StatusOr<PrivateDaemon> PrivateDaemon::Locate() {
  const std::string state = XdgFolder("XDG_STATE_HOME", "/.local/state");
  if (state.empty())
    return absl::UnavailableError("a private daemon needs HOME or XDG_STATE_HOME for its store");
  // Hosts may share a home folder, and SQLite cannot share a file between hosts.
  return PrivateDaemon(
      absl::StrCat(state, "/autotuned/", absl::StrReplaceAll(HostName(), {{"/", "_"}})));
}

bool PrivateDaemon::HasStore() const { return access(PathOf(kPrivateStore).c_str(), F_OK) == 0; }

absl::Status PrivateDaemon::MakeFolder() const {
  const std::filesystem::path folder = folder_;
  const absl::Status not_ours = absl::UnavailableError(absl::StrCat(
      Printable(folder_),
      " would be in another user's hands; set XDG_STATE_HOME to a folder of your own"));
  struct stat facts{};
  std::filesystem::path made;
  for (const std::filesystem::path& part : folder) {
    made /= part;
    const uid_t parents_owner = facts.st_uid;
    if (stat(made.c_str(), &facts) != 0) {
      // Under sudo, root's folders would lock the home's owner out.
      if (geteuid() == 0 && parents_owner != 0) return not_ours;
      if ((mkdir(made.c_str(), S_IRWXU) != 0 && errno != EEXIST) || stat(made.c_str(), &facts) != 0)
        return At(
            "a private daemon needs a folder; set XDG_STATE_HOME to one that you can write to",
            LastError(made));
    }
    // Whoever can write to the parent could swap the folder, and so could the owner of a link.
    if (made != folder && made != folder.parent_path()) continue;
    if (struct stat link{};
        lstat(made.c_str(), &link) != 0 || link.st_uid != geteuid() || facts.st_uid != geteuid())
      return not_ours;
    if ((facts.st_mode & (S_IRWXG | S_IRWXO)) != 0 && chmod(made.c_str(), S_IRWXU) != 0)
      return LastError(made);
  }
  return absl::OkStatus();
}

// A socket's path is short, and gRPC reads it as a URI. So an awkward folder is reached through a
// descriptor, which stays open.
absl::StatusOr<std::string> PrivateDaemon::SocketPath() const {
  if (RE2::FullMatch(folder_, R"((/[\w.-]+)+)") && folder_.size() < 100)
    return PathOf(kPrivateSocket);
  const int fd = open(folder_.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC);
  if (fd < 0) return LastError(folder_);
  return absl::StrCat("/proc/self/fd/", fd, "/", kPrivateSocket);
}

absl::Status PrivateDaemon::Launch(const std::string& socket) const {
  Command command = {SiblingProgram("autotuned"), "--private", folder_};
  const std::string config = XdgFolder("XDG_CONFIG_HOME", "/.config") + "/autotuned/private.conf";
  const bool has_config = access(config.c_str(), F_OK) == 0;
  if (has_config) command.insert(command.end(), {"--config", config});

  const std::string log = PathOf(kPrivateLog);
  if (struct stat facts{}; stat(log.c_str(), &facts) == 0 && facts.st_size > kMaxLogBytes)
    rename(log.c_str(), (log + ".1").c_str());
  const int log_fd = open(log.c_str(), O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600);
  const absl::Cleanup close_log = [log_fd] { close(log_fd); };
  // The daemon never writes to its standard output. The pipe hangs up if the daemon dies.
  std::array<int, 2> life{};
  if (log_fd < 0 || pipe2(life.data(), O_CLOEXEC) != 0) return LastError(log);
  const absl::Cleanup close_pipe = [&] { close(life[0]); };
  const absl::StatusOr<pid_t> parent =
      Spawn(command, WorkerEnvironment(), {{life[1], STDOUT_FILENO}, {log_fd, STDERR_FILENO}});
  close(life[1]);
  RETURN_IF_ERROR(parent.status());
  waitpid(*parent, nullptr, 0);

  for (const absl::Time deadline = SteadyNow() + kPatience; !ListenerAt(socket);) {
    if (pollfd end{life[0]}; poll(&end, 1, 2) > 0)
      return absl::UnavailableError(absl::StrCat("your private daemon does not start",
                                                 has_config ? " with " + Printable(config) : "",
                                                 ": ", LastLineOf(log)));
    if (SteadyNow() > deadline)
      return absl::UnavailableError("your private daemon is still starting; its log is " +
                                    Printable(log));
  }
  return absl::OkStatus();
}

absl::Status PrivateDaemon::End(const std::string& socket) const {
  const auto await_end = [&] {
    return FileLock::Take(PathOf(kDaemonLock), LOCK_EX, absl::Seconds(15)).status();
  };
  const pid_t pid = ListenerAt(socket).value_or(0);
  // The daemon may end before its reply is sent.
  absl::Status ended = Call<wire::StopResponse>(socket, "Stop", wire::StopRequest()).status();
  if (ended.ok() || absl::IsUnavailable(ended)) ended = await_end();
  if (!absl::IsDeadlineExceeded(ended) || pid == 0) return ended;
  // A kill loses nothing that the daemon has acknowledged.
  kill(pid, SIGKILL);
  return await_end();
}

absl::StatusOr<std::string> PrivateDaemon::Reach() const {
  RETURN_IF_ERROR(MakeFolder());
  ASSIGN_OR_RETURN(const std::string socket, SocketPath());
  ASSIGN_OR_RETURN(FileLock caller, FileLock::Take(PathOf(kCallersLock), LOCK_SH, kPatience));
  ASSIGN_OR_RETURN(State state, StateAt(socket));
  if (state != State::kServing) {
    ASSIGN_OR_RETURN(const FileLock starter,
                     FileLock::Take(PathOf(kStarterLock), LOCK_EX, kPatience));
    // Another rank may have come first.
    ASSIGN_OR_RETURN(state, StateAt(socket));
    if (state == State::kOutdated) RETURN_IF_ERROR(End(socket));
    if (state != State::kServing) {
      RETURN_IF_ERROR(Launch(socket));
      Complain(absl::StrCat("autotuned: ", state == State::kGone ? "started" : "upgraded",
                            " your private daemon, with its store in ", Printable(folder_)));
    }
  }
  caller.KeepUntilExit();
  return "unix:" + socket;
}

absl::StatusOr<bool> PrivateDaemon::Stop() const {
  if (!HasStore()) return false;
  RETURN_IF_ERROR(MakeFolder());
  ASSIGN_OR_RETURN(const std::string socket, SocketPath());
  ASSIGN_OR_RETURN(const FileLock starter,
                   FileLock::Take(PathOf(kStarterLock), LOCK_EX, kPatience));
  if (!ListenerAt(socket)) return false;
  RETURN_IF_ERROR(End(socket));
  return true;
}

}  // namespace autotune::cli
