#ifndef SERVER_NODE_H_
#define SERVER_NODE_H_

#include <cstddef>
#include <functional>

#include "server/backlog.h"
#include "server/cluster_queue.h"
#include "server/fleet.h"
#include "server/monitor.h"
#include "server/remeasurer.h"
#include "server/scheduler.h"
#include "storage/ledger.h"

namespace autotune {

// The state of one daemon, which its calls and its threads share. Each part is thread-safe.
struct Node {
  Node(Store& own_store, const Devices& devices, ClusterLink& cluster_link, size_t max_jobs)
      : store(own_store),
        link(cluster_link),
        fleet(devices, store, link),
        scheduler(max_jobs, link.configured()) {}

  // Makes waiting calls and running jobs end soon.
  void Stop() {
    scheduler.Stop();
    for (const auto& device : fleet.own()) device->Cancel();
  }

  Store& store;
  ClusterLink& link;
  Fleet fleet;
  Scheduler scheduler;
  Ledger ledger{store, link};
  Backlog backlog{store.database(), scheduler};
  Remeasurer remeasurer{store.database(), ledger, scheduler};
  Monitor monitor;
  LocalQueue local_queue{scheduler};
  ClusterQueue cluster_queue{scheduler, link, store};
  JobQueue& queue = link.configured() ? static_cast<JobQueue&>(cluster_queue) : local_queue;
};

// The other end of a streaming call.
template <typename Message>
struct Caller {
  std::function<void(const Message&)> send;
  std::function<bool()> gone;
};

inline absl::Status CallerGone() { return absl::CancelledError("the caller has gone"); }

}  // namespace autotune

#endif  // SERVER_NODE_H_
