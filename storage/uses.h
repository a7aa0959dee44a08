// Uses says how often an answer has been served, as the daemons of a cluster tell each other.
#ifndef STORAGE_USES_H_
#define STORAGE_USES_H_

#include <cstdint>

#include "autotune/problem/result_key.h"

namespace autotune {

struct Uses {
  ResultKey key;
  int64_t count = 0;
  int64_t last_unix_s = 0;
};

}  // namespace autotune

#endif  // STORAGE_USES_H_
