#include "server/daemon.h"

#include <arpa/inet.h>
#include <malloc.h>
#include <spdlog/spdlog.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <filesystem>

#include "absl/cleanup/cleanup.h"
#include "autotune/base/clock.h"
#include "autotune/base/private_folder.h"
#include "autotune/records/records.h"
#include "server/cluster/cluster_sync.h"
#include "server/jobs/device_threads.h"
#include "server/rpc/http.h"
#include "server/rpc/metrics.h"

namespace autotune {
namespace {

bool IsLoopback(const std::string& host) {
  in_addr address{};
  return host == "localhost" || host == "[::1]" ||
         (inet_pton(AF_INET, host.c_str(), &address) == 1 &&
          ntohl(address.s_addr) >> 24 == IN_LOOPBACKNET);
}

absl::Status CheckFlags(const DaemonFlags& flags) {
  ASSIGN_OR_RETURN(const std::string host, HostOf(flags.listen));
  if (flags.tls.certificate.empty() != flags.tls.key.empty() ||
      (flags.tls.key.empty() && !flags.tls.client_ca.empty())) {
    return Invalid("TLS needs both --tls-cert and --tls-key");
  }
  const bool secured =
      !flags.tls.certificate.empty() && !(flags.tokens.empty() && flags.tls.client_ca.empty());
  if (!IsLoopback(host) && !secured && !flags.insecure) {
    return Invalid(
        "listening beyond loopback needs --tls-cert and --tls-key, with --tokens or "
        "--tls-client-ca; or else --insecure");
  }
  if (!flags.metrics.empty()) {
    ASSIGN_OR_RETURN(const std::string metrics_host, HostOf(flags.metrics));
    if (!IsLoopback(metrics_host) && !flags.insecure && !flags.insecure_metrics) {
      return Invalid(
          "metrics have no TLS or authentication, so serving them beyond loopback needs "
          "--insecure-metrics");
    }
  }
  return flags.cluster.empty() ? absl::OkStatus() : postgres::CheckUrl(flags.cluster);
}

// Signals are blocked before any thread starts, so that the main thread alone takes them.
sigset_t TakeOverSignals() {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int number : {SIGTERM, SIGINT, SIGHUP}) sigaddset(&signals, number);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  // A closed log pipe, or a file size limit, should fail the write and no more.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  return signals;
}

// A migration may take minutes, and loses nothing if it is cut off. So a signal ends it at once.
absl::StatusOr<std::unique_ptr<Store>> OpenStore(const std::string& path, bool clustered) {
  sigset_t ending;
  sigemptyset(&ending);
  for (const int number : {SIGTERM, SIGINT}) {
    sigaddset(&ending, number);
    // A container's first process gets only the signals that it handles.
    std::signal(number, [](int /*number*/) { _exit(0); });
  }
  pthread_sigmask(SIG_UNBLOCK, &ending, nullptr);
  const absl::Cleanup block = [&] { pthread_sigmask(SIG_BLOCK, &ending, nullptr); };
  return Store::Open(path, clustered);
}

// The soft limit is low for the sake of programs that use select.
void TakeAllDescriptors() {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

// Containers may share a host name, and each has a process 1.
std::string NewDaemonName() {
  return absl::StrCat(HostName(), "-", NewResultId().substr(0, 8), "/", getpid());
}

HttpServer::Pages PagesOf(const Overview& overview, RpcServer& server, Store& store) {
  const auto ready = [&]() -> absl::StatusOr<std::string> {
    RETURN_IF_ERROR(server.Probe());
    return "ok\n";
  };
  return {{"/metrics", [&] { return MetricsText(overview, server.Probe().ok()); }},
          {"/readyz", ready},
          // A restart would only make a repair start again.
          {"/livez", [&store, ready] {
             return absl::IsUnavailable(store.database().fault()) ? "repairing\n" : ready();
           }}};
}

void LogError(const absl::Status& status) {
  if (!status.ok()) spdlog::error("{}", std::string(status.message()));
}

// Calls `chores` twice a second, until the daemon is told to end.
void KeepHouse(const DaemonFlags& flags, const sigset_t& signals, Tokens& tokens, Store& store,
               const std::function<void(bool store_serves)>& set_health,
               const std::function<void()>& chores) {
  constexpr timespec kPeriod = {0, 500'000'000};
  absl::Time next_repair = absl::InfinitePast();
  for (absl::Time saved = SteadyNow();;) {
    const int signal = sigtimedwait(&signals, nullptr, &kPeriod);
    if (signal == SIGTERM || signal == SIGINT) return;
    if (signal == SIGHUP && !flags.tokens.empty()) {
      const absl::Status loaded = tokens.Load(flags.tokens);
      loaded.ok() ? spdlog::info("read the tokens again")
                  : LogError(At("the tokens stay as they were", loaded));
    }
    store.database().Watch();
    store.database().FoldLogIfIdle();
    if (store.database().damaged() && SteadyNow() >= next_repair) {
      set_health(false);
      const absl::Status repaired = store.Repair();
      LogError(repaired);
      if (!repaired.ok()) next_repair = SteadyNow() + absl::Minutes(5);
    }
    set_health(store.database().fault().ok());
    chores();
    if (SteadyNow() - saved < absl::Minutes(1)) continue;
    saved = SteadyNow();
    LogError(store.uses().Save());
    // What a burst of calls took goes back to the system.
    malloc_trim(0);
  }
}

}  // namespace

absl::Status RunDaemon(const DaemonFlags& flags) {
  RETURN_IF_ERROR(CheckFlags(flags));
  Tokens tokens;
  if (!flags.tokens.empty()) RETURN_IF_ERROR(tokens.Load(flags.tokens));
  const bool is_private = !flags.private_folder.empty();
  if (is_private) RETURN_IF_ERROR(BecomePrivateDaemon(flags.private_folder));
  const sigset_t signals = TakeOverSignals();
  TakeAllDescriptors();
  Devices devices;
  if (!is_private) {
    ASSIGN_OR_RETURN(const WorkerSetup setup, SetupOf(flags.devices));
    RETURN_IF_ERROR(OpenDevices(flags.devices, setup, devices).status());
  }
  ClusterLink link(flags.cluster, NewDaemonName(), absl::Seconds(flags.lease_s));
  ASSIGN_OR_RETURN(
      const std::unique_ptr<Store> store,
      OpenStore(is_private ? std::filesystem::absolute(kPrivateStore).string() : flags.db,
                link.configured()));
  Committer committer(*store, link);
  Fleet fleet(devices, *store, link);
  Monitor monitor;

  Scheduler scheduler(flags.max_jobs, link.configured());
  LocalQueue local_queue(scheduler);
  ClusterQueue cluster_queue(scheduler, link, *store);
  JobQueue& queue = link.configured() ? static_cast<JobQueue&>(cluster_queue) : local_queue;
  BackgroundJobs background(store->database(), scheduler);
  Remeasurer remeasurer(store->database(), committer, scheduler);
  LogError(background.Restore());
  LogError(remeasurer.Restore());
  const absl::Cleanup save = [&] {
    LogError(background.Sweep());
    LogError(store->uses().Save());
  };

  Answerer answerer(*store, committer, fleet, scheduler, background, monitor);
  Measurer measurer(*store, committer, scheduler, remeasurer, monitor,
                    {link.daemon(), flags.record});
  const Overview overview(*store, link, fleet, scheduler, queue, monitor);
  ClusterSync sync(link, *store, fleet, scheduler, cluster_queue,
                   [&] { return overview.OwnStats(); });
  if (link.configured()) RETURN_IF_ERROR(sync.Start());

  // The server goes first, and calls `stop` as it goes. That lets the devices' threads end.
  DeviceThreads device_threads(devices, queue, scheduler, measurer, remeasurer,
                               fleet.reservations());
  const auto stop = [&] {
    scheduler.Stop();
    devices.ForEach(&RemoteDevice::Cancel);
  };
  OnDemandDevices on_demand(flags.devices, devices, [&] {
    // A request that names no device may now mean another.
    store->NextEpoch();
    device_threads.Start();
  });
  IdleExit idle_exit(absl::Seconds(flags.exit_after_s));
  const Served served{answerer, overview,   fleet,   *store, committer,
                      queue,    background, monitor, stop};
  ASSIGN_OR_RETURN(const std::unique_ptr<RpcServer> server,
                   is_private ? RpcServer::StartPrivate(served, {on_demand, idle_exit},
                                                        kPrivateSocket, flags.call_memory_mib << 20)
                              : RpcServer::Start(served, flags.listen, flags.tls,
                                                 flags.tokens.empty() ? nullptr : &tokens,
                                                 flags.insecure, flags.call_memory_mib << 20));
  std::unique_ptr<HttpServer> metrics;
  if (!flags.metrics.empty()) {
    auto started = HttpServer::Start(flags.metrics, PagesOf(overview, *server, *store));
    if (!started.ok()) return At("cannot serve metrics", started.status());
    metrics = *std::move(started);
    spdlog::info("metrics on {}:{}", Printable(*HostOf(flags.metrics)), metrics->port());
  }
  device_threads.Start();
  spdlog::info(
      "listening on {}",
      Printable(is_private ? absl::StrCat("unix:", flags.private_folder, "/", kPrivateSocket)
                           : absl::StrCat(*HostOf(flags.listen), ":", server->port())));

  const auto set_health = [&](bool store_serves) {
    server->SetHealth(store_serves, std::ranges::all_of(devices.List(), [](const auto& device) {
                        return device->fault().ok();
                      }));
  };
  KeepHouse(flags, signals, tokens, *store, set_health, [&] {
    devices.ForEach(
        [&](RemoteDevice& device) { device.StopIdleWorkers(absl::Seconds(flags.idle_timeout_s)); });
    server->KeepAwake();
    server->Sweep();
    scheduler.FailStranded([&](const ResultKey& key) { return fleet.CanMeasure(key); });
    LogError(background.Sweep());
    if (!is_private) return;
    const v1::DaemonStats counts = monitor.Counts();
    idle_exit.Check(!scheduler.Running().empty(),
                    counts.hits() + counts.misses() + counts.tunings() + counts.failed_tunings());
  });
  spdlog::info("shutting down");
  return absl::OkStatus();
}

}  // namespace autotune
