// These name the losses, in the table `losses`, that left no trace of their subjects.
#ifndef STORAGE_SQLITE_LOSSES_H_
#define STORAGE_SQLITE_LOSSES_H_

#include <string>

namespace autotune {

inline constexpr const char* kUnknownLossPrefix = "an unknown part of ";
inline constexpr const char* kLossOfLog = "an unknown part of the log";

inline std::string LossInTable(const std::string& table) {
  return kUnknownLossPrefix + ("the table " + table);
}

}  // namespace autotune

#endif  // STORAGE_SQLITE_LOSSES_H_
