#include "client/cli/daemon_choice.h"

#include <netdb.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <set>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "autotune/problem/device.h"
#include "autotune/supervisor/cuda_files.h"
#include "autotune/supervisor/process.h"
#include "client/cli/commands.h"
#include "client/cli/output.h"
#include "client/cli/private_daemon.h"
#include "client/run/program_workers.h"

namespace autotune::cli {
namespace {

// gRPC would try twice, and take 150 ms to say no.
bool ListensAtDefaultAddress() {
  const std::pair<std::string, std::string> parts = absl::StrSplit(kDefaultAddress, ':');
  const addrinfo hints{.ai_flags = AI_NUMERICHOST | AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* address = nullptr;
  if (getaddrinfo(parts.first.c_str(), parts.second.c_str(), &hints, &address) != 0) return false;
  const int fd = socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
  const absl::Cleanup release = [&] {
    close(fd);
    freeaddrinfo(address);
  };
  constexpr timeval kPatience = {1, 0};
  setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &kPatience, sizeof(kPatience));
  return connect(fd, address->ai_addr, address->ai_addrlen) == 0 || errno == EINPROGRESS;
}

// A private daemon has no TLS, so settings for it mean another daemon too.
bool MeansAnotherDaemon(const Options& options) {
  const ConnectionOptions& connection = options.connection;
  const absl::StatusOr<PrivateDaemon> own = PrivateDaemon::Locate();
  if (own.ok() && connection.addresses == own->plain_address()) return false;
  return options.names_server || connection.tls || !connection.ca_file.empty() ||
         !connection.key_file.empty() || ListensAtDefaultAddress();
}

absl::Status Use(const PrivateDaemon& daemon, Options& options) {
  ASSIGN_OR_RETURN(std::string address, daemon.Reach());
  options.connection = {.addresses = std::move(address)};
  options.uses_private_daemon = true;
  return absl::OkStatus();
}

// The daemon may have other devices and libraries too, which other programs have used.
void AimAt(const wire::OpenDevicesResponse& opened, Options& options) {
  std::set<std::string> models;
  for (const v1::Device& device : opened.devices()) models.insert(ModelOf(device));
  if (!options.device.empty() || models.size() != 1) return;
  options.device = *models.begin();
  if (!options.libraries.empty()) return;
  for (const v1::Library& library : opened.devices(0).libraries())
    options.libraries.push_back(absl::StrCat(library.name(), "=", library.version()));
}

absl::StatusOr<bool> KnowsSeveralTargets(Connection& connection) {
  ASSIGN_OR_RETURN(const auto known, connection.Call<v1::ListDevicesResponse>(
                                         "ListDevices", v1::ListDevicesRequest()));
  if (known.devices_size() != 1) return known.devices_size() > 1;
  std::set<std::string> names;
  return !std::ranges::all_of(
      known.devices(0).device().libraries(),
      [&](const v1::Library& library) { return names.insert(library.name()).second; });
}

}  // namespace

absl::Status ChooseOrStartDaemon(Options& options) {
  if (MeansAnotherDaemon(options)) return absl::OkStatus();
  ASSIGN_OR_RETURN(const PrivateDaemon daemon, PrivateDaemon::Locate());
  return Use(daemon, options);
}

absl::Status ChooseDaemon(DaemonNeed need, Options& options) {
  if (!options.uses_private_daemon) {
    const absl::StatusOr<PrivateDaemon> daemon = PrivateDaemon::Locate();
    if (!daemon.ok() || !daemon->HasStore() || MeansAnotherDaemon(options)) return absl::OkStatus();
    RETURN_IF_ERROR(Use(*daemon, options));
  }
  const bool has_work =
      options.heuristic || options.neighbour || options.queue || options.tune || options.wait;
  if (need == DaemonNeed::kAnswers && !has_work) return absl::OkStatus();
  ASSIGN_OR_RETURN(const auto connection, Connect(options));
  if (need == DaemonNeed::kOneTarget && !has_work) {
    if (!options.device.empty() && !options.libraries.empty()) return absl::OkStatus();
    ASSIGN_OR_RETURN(const bool several, KnowsSeveralTargets(*connection));
    if (!several) return absl::OkStatus();
  }
  wire::OpenDevicesRequest request;
  if (absl::EqualsIgnoreCase(options.device, "cpu"))
    request.set_kind(wire::OpenDevicesRequest::CPU);
  ASSIGN_OR_RETURN(const std::string library_path, LibraryPathOf(""));
  const auto opened = run::OpenDevices(*connection, run::WithEnvironment(request, library_path));
  // Stored answers need no device that works.
  if (!opened.ok())
    return need == DaemonNeed::kOneTarget && !has_work ? absl::OkStatus() : opened.status();
  if (need == DaemonNeed::kTarget || need == DaemonNeed::kOneTarget) AimAt(*opened, options);
  return absl::OkStatus();
}

absl::StatusOr<bool> Stop(const Options& options) {
  if (options.connection.addresses != ConnectionOptions::FromEnvironment().addresses)
    return Invalid("stop ends only your private daemon, and so takes no --server");
  ASSIGN_OR_RETURN(const PrivateDaemon daemon, PrivateDaemon::Locate());
  ASSIGN_OR_RETURN(const bool stopped, daemon.Stop());
  options.json ? Print(absl::StrCat(R"({"stopped":)", stopped ? "true" : "false", "}\n"))
               : PrintParagraph(stopped ? "Stopped your private daemon."
                                        : "Your private daemon was not running.");
  return true;
}

}  // namespace autotune::cli
