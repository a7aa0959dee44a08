// Runs queued jobs on the daemon's devices. What the threads are given must outlive them.
#ifndef SERVER_JOBS_DEVICE_THREADS_H_
#define SERVER_JOBS_DEVICE_THREADS_H_

#include <thread>
#include <vector>

#include "server/devices/devices.h"
#include "server/jobs/job_queue.h"
#include "server/jobs/measurer.h"
#include "server/jobs/reservations.h"

namespace autotune {

// Starts a thread for each measuring device, which runs one job at a time until the scheduler
// stops. A device's library versions share its thread.
std::vector<std::jthread> StartDeviceThreads(const Devices& devices, JobQueue& queue,
                                             Scheduler& scheduler, Measurer& measurer,
                                             Remeasurer& remeasurer,
                                             const Reservations& reservations);

}  // namespace autotune

#endif  // SERVER_JOBS_DEVICE_THREADS_H_
