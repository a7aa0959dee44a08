#include <spdlog/sinks/stdout_color_sinks.h>
#include <spdlog/spdlog.h>

#include <CLI/CLI.hpp>
#include <csignal>
#include <ctime>
#include <string>

#include "autotune/base/address.h"
#include "autotune/base/status.h"
#include "autotune/base/text.h"
#include "server/devices.h"
#include "server/service.h"
#include "server/tuner.h"
#include "storage/store.h"

namespace autotune {
namespace {

struct Flags {
  std::string db = "autotuned.db";
  std::string listen = kDefaultAddress;
  DeviceFlags devices;
  std::string record;
  double hang_timeout_s = 10;
  double idle_timeout_s = 60;
  std::string log_level = "info";
};

void AddFlags(CLI::App& app, Flags& flags) {
  app.option_defaults()->always_capture_default();
  app.set_version_flag("--version", AUTOTUNE_VERSION);
  app.add_option("--db", flags.db, "The store, on a local disk")->type_name("FILE");
  app.add_option("--listen", flags.listen, "Port 0 takes a free port")->type_name("HOST:PORT");
  app.add_option("--device", flags.devices.device,
                 "auto, cuda, cuda:N, cpu or none. Default: auto, or none beside --target");
  app.add_option("--target", flags.devices.targets, "A described GPU, served without one")
      ->type_name("h100|FILE")
      ->default_str("");
  app.add_option("--record", flags.record, "Write every tuning's samples to this folder")
      ->check(CLI::ExistingDirectory);
  app.add_option("--hang-timeout", flags.hang_timeout_s,
                 "Seconds past its expected time until a run is hung")
      ->check(CLI::Range(0.1, 86400.0));
  app.add_option("--idle-timeout", flags.idle_timeout_s,
                 "Seconds until an idle worker gives its device back")
      ->check(CLI::Range(0.0, 86400.0));
  app.add_option("--log-level", flags.log_level)
      ->check(CLI::IsMember({"debug", "info", "warn", "error"}));
}

absl::Status Run(Flags flags) {
  ASSIGN_OR_RETURN(const std::string host, HostOf(flags.listen));
  // Blocked before any thread starts, so that this thread alone takes them.
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGTERM);
  sigaddset(&signals, SIGINT);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  // A closed log pipe, or a file size limit, should fail the write and no more.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);

  if (flags.devices.device.empty())
    flags.devices.device = flags.devices.targets.empty() ? "auto" : "none";
  flags.devices.hang_timeout = absl::Seconds(flags.hang_timeout_s);
  ASSIGN_OR_RETURN(const Devices devices, OpenDevices(flags.devices));
  ASSIGN_OR_RETURN(const std::unique_ptr<Store> store, Store::Open(flags.db));
  Tuner tuner(*store, devices, flags.record);
  ASSIGN_OR_RETURN(const std::unique_ptr<RpcServer> server, RpcServer::Start(tuner, flags.listen));
  spdlog::info("listening on {}:{}", Printable(host), server->port());

  for (const timespec second = {1, 0}; sigtimedwait(&signals, nullptr, &second) < 0;) {
    for (const auto& device : devices) device->StopIdleWorkers(absl::Seconds(flags.idle_timeout_s));
  }
  spdlog::info("shutting down");
  return absl::OkStatus();
}

}  // namespace
}  // namespace autotune

// NOLINTNEXTLINE(bugprone-exception-escape): CLI11 throws otherwise only for a misdeclared flag.
int main(int argc, char** argv) {
  CLI::App app(
      "Finds the fastest correct algorithm for convolutions and matmuls, and remembers it.",
      "autotuned");
  autotune::Flags flags;
  autotune::AddFlags(app, flags);
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : 2;
  }
  spdlog::set_default_logger(spdlog::stderr_color_mt("autotuned"));
  spdlog::set_pattern("%Y-%m-%d %T.%e %^%l%$ %v");
  spdlog::set_level(spdlog::level::from_str(flags.log_level));
  const absl::Status status = autotune::Run(flags);
  if (status.ok()) return 0;
  spdlog::error("{}", std::string(status.message()));
  return absl::IsInvalidArgument(status) ? 2 : 1;
}
