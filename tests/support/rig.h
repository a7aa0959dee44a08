// A daemon's parts, wired as the daemon wires them, with no gRPC.
#ifndef AUTOTUNE_TESTS_SUPPORT_RIG_H_
#define AUTOTUNE_TESTS_SUPPORT_RIG_H_

#include <optional>

#include "autotune/base/clock.h"
#include "server/jobs/cluster_queue.h"
#include "server/jobs/device_threads.h"
#include "server/serving/answerer.h"
#include "tests/support/reply_streams.h"
#include "tests/support/testing.h"

namespace autotune {

inline bool Eventually(const std::function<bool()>& holds) {
  for (const absl::Time end = SteadyNow() + absl::Seconds(30); !holds();) {
    if (SteadyNow() > end) return false;
    absl::SleepFor(absl::Milliseconds(5));
  }
  return true;
}

struct Rig {
  // There is one device if `worker` is not empty. It is a program beside the test, and its
  // arguments.
  explicit Rig(Command worker = {}, const std::string& url = "", const std::string& name = "test")
      : link(url, name, absl::Seconds(2)) {
    if (worker.empty()) return;
    worker[0] = SiblingProgram(worker[0]);
    devices.Add(Must(RemoteDevice::Open({"cpu", std::move(worker)})));
  }
  Rig(const Rig&) = delete;
  Rig& operator=(const Rig&) = delete;
  ~Rig() { scheduler.Stop(); }

  // Until then, jobs stay queued.
  void StartDevices(JobQueue& queue) {
    threads.emplace(devices, queue, scheduler, measurer, remeasurer, fleet.reservations()).Start();
  }

  // The answers in the order that they came, by the index of their problems.
  std::vector<std::pair<int, v1::Answer>> Tune(const v1::TuneRequest& request) {
    std::vector<std::pair<int, v1::Answer>> answers;
    TestCaller waiting(call_memory_bytes);
    const auto stream = Must(answerer.Tune(request.SerializeAsString(), waiting.caller));
    while (const std::optional<v1::TuneEvent> event = waiting.Next(*stream)) {
      if (event->has_answer()) answers.emplace_back(event->index(), event->answer());
    }
    return answers;
  }
  v1::Answer TuneOne(const std::string& request) {
    return Tune(Proto<v1::TuneRequest>(request)).at(0).second;
  }
  v1::Answer LookupOne(const std::string& request) {
    return Must(answerer.Lookup(Proto<v1::LookupRequest>(request))).answers(0);
  }

  size_t call_memory_bytes = MemoryBudget::kDefaultBytes;
  TempFolder folder;
  Devices devices;
  ClusterLink link;
  std::unique_ptr<Store> store = Must(Store::Open(folder / "store.db", link.configured()));
  Committer committer{*store, link};
  Fleet fleet{devices, *store, link};
  Monitor monitor;
  Scheduler scheduler{100, link.configured()};
  LocalQueue local_queue{scheduler};
  ClusterQueue cluster_queue{scheduler, link, *store};
  BackgroundJobs background{store->database(), scheduler};
  Remeasurer remeasurer{store->database(), committer, scheduler};
  Answerer answerer{*store, committer, fleet, scheduler, background, monitor};
  Measurer measurer{*store, committer, scheduler, remeasurer, monitor, {link.daemon()}};
  std::optional<DeviceThreads> threads;
};

}  // namespace autotune

#endif  // AUTOTUNE_TESTS_SUPPORT_RIG_H_
