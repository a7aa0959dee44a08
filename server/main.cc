#include <spdlog/spdlog.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <cstring>
#include <iostream>

#include "autotune/base/command_line.h"
#include "autotune/base/seconds.h"
#include "server/daemon.h"
#include "server/logging.h"
#include "storage/postgres/postgres.h"
#include "storage/sqlite/maintenance.h"

namespace autotune {
namespace {

struct Flags : DaemonFlags {
  double hang_timeout_s = 10;
  std::string restore;
  std::string log_level = "info";
  std::string log_format = "text";
};

// Reads CLI11's TOML, skipping any byte order mark.
struct ConfigFormat : CLI::ConfigTOML {
  std::vector<CLI::ConfigItem> from_config(std::istream& input) const override {
    const std::string text(std::istreambuf_iterator<char>(input), {});
    std::istringstream rest{std::string(WithoutByteOrderMark(text))};
    return CLI::ConfigTOML::from_config(rest);
  }
};

CLI::Option* AddTime(CLI::App& app, const char* name, double& value_s, const char* help,
                     double least_s, double most_s) {
  const auto to_seconds = [](std::string& text) {
    const absl::StatusOr<double> seconds = ParseSeconds(text);
    if (seconds.ok()) text = std::to_string(*seconds);
    return std::string(seconds.status().message());
  };
  return app.add_option(name, value_s, help)
      ->transform(CLI::Validator(to_seconds, ""))
      ->check(CLI::Range(least_s, most_s));
}

void AddDeviceFlags(CLI::App& app, Flags& flags) {
  app.add_option("--device", flags.devices.device,
                 "auto, cuda, cuda:N, cpu or none. Default: auto, or none beside --target");
  app.add_option("--target", flags.devices.targets, "A described GPU, served without one")
      ->type_name("h100|FILE")
      ->default_str("");
  app.add_option("--libraries", flags.devices.library_folders,
                 "Serve the cuDNN and cuBLAS of this folder; repeat it for several versions")
      ->type_name("DIR")
      ->default_str("");
  app.add_option("--record", flags.record, "Write every tuning's samples to this folder")
      ->check(CLI::ExistingDirectory);
  AddTime(app, "--hang-timeout", flags.hang_timeout_s,
          "Seconds past its expected time until a run is hung", 0.1, 86400.0);
  app.add_flag("--ignore-load", flags.devices.ignore_load,
               "For a device that is always shared: no result is marked noisy, or measured again");
  AddTime(app, "--idle-timeout", flags.idle_timeout_s,
          "Seconds until an idle worker gives its device back", 0.0, 86400.0);
  app.add_option("--max-jobs", flags.max_jobs, "The bound on the queue")
      ->check(CLI::Range(1, 10'000'000));
}

void AddSecurityFlags(CLI::App& app, Flags& flags) {
  app.add_option("--tls-cert", flags.tls.certificate, "The daemon's certificate chain")
      ->type_name("PEM");
  app.add_option("--tls-key", flags.tls.key, "Its private key")->type_name("PEM");
  app.add_option("--tls-client-ca", flags.tls.client_ca,
                 "Callers must show a certificate that this authority signed")
      ->type_name("PEM");
  app.add_option("--tokens", flags.tokens, "Lines of ROLE NAME TOKEN; SIGHUP reads it again")
      ->type_name("FILE");
  app.add_flag("--insecure", flags.insecure,
               "Listen beyond loopback without TLS and authentication");
  app.add_flag("--insecure-metrics", flags.insecure_metrics, "The same, for the metrics alone");
}

// Call it once the flags that a private daemon does not take have been added.
void AddPrivateFlags(CLI::App& app, Flags& flags) {
  CLI::Option* const folder =
      app.add_option("--private", flags.private_folder,
                     "Serve this user alone, from this folder; autotunectl gives it")
          ->type_name("DIR")
          ->configurable(false);
  for (const char* name : {"--db", "--restore", "--listen", "--metrics", "--cluster", "--libraries",
                           "--tls-cert", "--tokens"})
    folder->excludes(name);
  AddTime(app, "--exit-after", flags.exit_after_s, "Seconds until an idle private daemon exits",
          1.0, 1e9)
      ->needs(folder);
}

void AddFlags(CLI::App& app, Flags& flags) {
  app.option_defaults()->always_capture_default();
  app.set_version_flag("--version", AUTOTUNE_VERSION);
  app.set_config("--config", "", "Lines of flag = value; the command line overrides them")
      ->type_name("FILE");
  app.config_formatter(std::make_shared<ConfigFormat>());
  app.allow_config_extras(CLI::config_extras_mode::error);
  app.add_option("--db", flags.db, "The store, on a local disk")->type_name("FILE");
  app.add_option("--restore", flags.restore, "Check this backup, make it the store, and exit")
      ->type_name("FILE")
      ->configurable(false);
  app.add_option("--call-memory", flags.call_memory_mib,
                 "What waiting calls may hold in all; past it, large ones are refused")
      ->type_name("MIB")
      ->check(CLI::Range(32, 1 << 20));
  app.add_option("--listen", flags.listen, "Port 0 takes a free port")->type_name("HOST:PORT");
  app.add_option("--metrics", flags.metrics, "Serve /metrics, /readyz and /livez over HTTP")
      ->type_name("HOST:PORT");
  app.add_option("--cluster", flags.cluster, "Share results and jobs through this database")
      ->type_name("POSTGRES_URL")
      ->envname("AUTOTUNED_CLUSTER");
  AddTime(app, "--lease", flags.lease_s, "Seconds of silence until a daemon's jobs are taken over",
          1.0, 3600.0);
  AddDeviceFlags(app, flags);
  AddSecurityFlags(app, flags);
  AddPrivateFlags(app, flags);
  TakesOneOf(app.add_option("--log-level", flags.log_level, "The least that is logged"),
             {"debug", "info", "warn", "error"});
  TakesOneOf(app.add_option("--log-format", flags.log_format, "Of the log on standard error"),
             {"text", "json"});
  app.formatter(std::make_shared<PlainHelp>());
  SetExamples(app, "autotuned",
              {"--db answers.db",
               "--device cuda --cluster postgresql://autotuned@db.example.com/autotuned"});
}

absl::Status Restore(const Flags& flags) {
  ASSIGN_OR_RETURN(const std::string aside, RestoreStore(flags.db, flags.restore));
  spdlog::info("restored {} from {}", Printable(flags.db), Printable(flags.restore));
  if (!aside.empty()) spdlog::info("the store that was there is now {}", Printable(aside));
  return absl::OkStatus();
}

// Every user of the host can read a command line.
void HidePassword(const std::string& url, int argc, char** argv) {
  if (!postgres::HasPassword(url)) return;
  for (int i = 1; i < argc; ++i) {
    char* found = std::strstr(argv[i], url.c_str());
    if (found == nullptr) continue;
    std::fill_n(found, url.size(), 'x');
    spdlog::warn(
        "the command line showed a password for a moment; put it in AUTOTUNED_CLUSTER, PGPASSWORD "
        "or a passfile");
  }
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
  } catch (const CLI::Success& done) {
    return app.exit(done);
  } catch (const CLI::ParseError& error) {
    std::cerr << autotune::UsageError(app, {argv, argv + argc}, error) << "\n";
    return 2;
  }
  autotune::SetUpLogging(flags.log_level, flags.log_format == "json");
  autotune::HidePassword(flags.cluster, argc, argv);
  if (flags.devices.device.empty())
    flags.devices.device = flags.devices.targets.empty() ? "auto" : "none";
  flags.devices.hang_timeout = absl::Seconds(flags.hang_timeout_s);
  const absl::Status status =
      flags.restore.empty() ? autotune::RunDaemon(flags) : autotune::Restore(flags);
  if (status.ok()) return 0;
  spdlog::error("{}", std::string(status.message()));
  return absl::IsInvalidArgument(status) ? 2 : 1;
}
