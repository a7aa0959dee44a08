// Starts a program that must not share the caller's terminal, signals or files. Thread-safe.
#ifndef AUTOTUNE_SUPERVISOR_SPAWN_H_
#define AUTOTUNE_SUPERVISOR_SPAWN_H_

#include <sys/types.h>

#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace autotune {

// A Command is a program and its arguments.
using Command = std::vector<std::string>;
// Each entry is NAME=VALUE.
using Variables = std::vector<std::string>;

// The program gets the caller's descriptor `ours` under the number `theirs`.
struct PassedFile {
  int ours;
  int theirs;
};

// The program leads a process group, reads /dev/null, and has only the caller's standard output and
// error, and `files`, which are put in place in order. The caller must wait for it.
absl::StatusOr<pid_t> Spawn(const Command& command, const Variables& variables,
                            const std::vector<PassedFile>& files);

}  // namespace autotune

#endif  // AUTOTUNE_SUPERVISOR_SPAWN_H_
