// Runs queued jobs on the daemon's devices. What the threads are given must outlive them.
#ifndef SERVER_JOBS_DEVICE_THREADS_H_
#define SERVER_JOBS_DEVICE_THREADS_H_

#include <map>
#include <string>
#include <thread>

#include "server/devices/devices.h"
#include "server/jobs/job_queue.h"
#include "server/jobs/measurer.h"
#include "server/jobs/reservations.h"

namespace autotune {

// Each measuring device has a thread, which runs one job at a time until the scheduler stops. A
// device's library versions share its thread. The destructor waits for the threads. Thread-safe.
class DeviceThreads {
 public:
  DeviceThreads(const Devices& devices, JobQueue& queue, Scheduler& scheduler, Measurer& measurer,
                Remeasurer& remeasurer, const Reservations& reservations)
      : devices_(devices),
        queue_(queue),
        scheduler_(scheduler),
        measurer_(measurer),
        remeasurer_(remeasurer),
        reservations_(reservations) {}

  // Starts a thread for each device that has none yet.
  void Start();

 private:
  const Devices& devices_;
  JobQueue& queue_;
  Scheduler& scheduler_;
  Measurer& measurer_;
  Remeasurer& remeasurer_;
  const Reservations& reservations_;
  Mutex mutex_;
  // The key is the device's name.
  std::map<std::string, std::jthread> threads_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace autotune

#endif  // SERVER_JOBS_DEVICE_THREADS_H_
