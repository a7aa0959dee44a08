// Claims records who is tuning which of another tuner's kernels, so that others can wait for the
// result. A claim that is not renewed ends by itself, since its holder may have died. Thread-safe.
#ifndef SERVER_SERVING_CLAIMS_H_
#define SERVER_SERVING_CLAIMS_H_

#include <map>
#include <string>

#include "absl/time/time.h"
#include "autotune/base/mutex.h"

namespace autotune {

class Claims {
 public:
  explicit Claims(absl::Duration lease = absl::Seconds(10)) : lease_(lease) {}

  // Makes or renews `holder`'s claim, unless another has one or `holder` is empty. Returns who
  // holds the subject afterwards, or "". While there are too many claims, it makes no new one.
  std::string Claim(const std::string& subject, const std::string& holder);
  // Ends `holder`'s claim or, if that is empty, anyone's.
  void Release(const std::string& subject, const std::string& holder);

 private:
  struct Lease {
    std::string holder;
    absl::Time until;
  };

  const absl::Duration lease_;
  Mutex mutex_;
  std::map<std::string, Lease> by_subject_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace autotune

#endif  // SERVER_SERVING_CLAIMS_H_
