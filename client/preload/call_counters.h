// Counts the launches of each distinct call of a run, in a file that all its processes map.
// Counting takes no lock, so it is safe with threads and `fork`, and the counts of a process that
// is killed are kept.
#ifndef CLIENT_PRELOAD_CALL_COUNTERS_H_
#define CLIENT_PRELOAD_CALL_COUNTERS_H_

#include <array>
#include <atomic>
#include <cstdint>
#include <string>

#include "client/preload/calls.h"

namespace autotune::preload {

struct CallCounters {
  using Counter = std::atomic<int64_t>;

  // A row counts the launches of one call, by the offer that ran or else under `by_library`.
  struct alignas(64) Row {
    std::array<Counter, Reply::kMostOffers> by_offer;
    Counter by_library;
    // This counts the plans of an f32 convolution that have run on tensor cores.
    Counter on_tensor_cores;
  };
  // The last row is shared by all the calls that get no row of their own.
  static constexpr int64_t kRows = 1 << 16;

  // Both return null on a failure, with errno set. The mapping lasts as long as the process.
  static CallCounters* Create(const std::string& path);
  static CallCounters* Open(const std::string& path);

  // A process waits this long for a reply from `run`.
  std::atomic<int64_t> patience_s;
  std::array<Row, kRows> rows;
};

}  // namespace autotune::preload

#endif  // CLIENT_PRELOAD_CALL_COUNTERS_H_
