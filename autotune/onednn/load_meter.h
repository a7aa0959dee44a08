#ifndef AUTOTUNE_ONEDNN_LOAD_METER_H_
#define AUTOTUNE_ONEDNN_LOAD_METER_H_

#include <vector>

namespace autotune::onednn {

// Measures how long oneDNN's threads have run, and how long they waited for a core, by the account
// of Linux's scheduler. Both stay 0 on a kernel that keeps none.
class LoadMeter {
 public:
  struct Reading {
    double ran_us = 0;
    double waited_us = 0;

    Reading operator-(const Reading& earlier) const {
      return {ran_us - earlier.ran_us, waited_us - earlier.waited_us};
    }
  };

  LoadMeter();
  LoadMeter(const LoadMeter&) = delete;
  LoadMeter& operator=(const LoadMeter&) = delete;
  ~LoadMeter();

  // Returns the sums over the threads.
  Reading Read() const;
  double threads() const { return static_cast<double>(files_.size()); }

 private:
  std::vector<int> files_;
};

}  // namespace autotune::onednn

#endif  // AUTOTUNE_ONEDNN_LOAD_METER_H_
