#ifndef AUTOTUNE_SUPERVISOR_MEMORY_GUARD_H_
#define AUTOTUNE_SUPERVISOR_MEMORY_GUARD_H_

#include <sys/types.h>

#include <filesystem>

namespace autotune {

// Returns whether the control group is near its memory limit while the worker holds a good part of
// it. Such a worker must be ended before the kernel does so: where `memory.oom.group` is set, as in
// Kubernetes' containers, the kernel would end the daemon with it.
bool EndangersGroup(pid_t worker, const std::filesystem::path& group = "/sys/fs/cgroup");

}  // namespace autotune

#endif  // AUTOTUNE_SUPERVISOR_MEMORY_GUARD_H_
