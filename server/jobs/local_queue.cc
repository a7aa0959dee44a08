#include "server/jobs/local_queue.h"

#include <algorithm>
#include <utility>

#include "server/devices/fleet.h"

namespace autotune {

std::optional<StartedJob> LocalQueue::Start(const std::string& name,
                                            const std::vector<v1::Device>& devices, Takes takes) {
  std::optional<v1::Job> job = scheduler_.Take(
      name,
      [&](const ResultKey& key) {
        return std::ranges::any_of(devices,
                                   [&](const v1::Device& device) { return Runs(device, key); });
      },
      takes);
  if (!job) return std::nullopt;
  return StartedJob{*std::move(job), name};
}

}  // namespace autotune
