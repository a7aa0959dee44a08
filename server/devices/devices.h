// Holds the daemon's own devices. A device has one entry for each set of library versions.
#ifndef SERVER_DEVICES_DEVICES_H_
#define SERVER_DEVICES_DEVICES_H_

#include <functional>
#include <memory>
#include <vector>

#include "autotune/base/mutex.h"
#include "autotune/supervisor/remote_device.h"

namespace autotune {

// A pointer to an entry is valid as long as the list is. Thread-safe.
class Devices {
 public:
  // Returns the new entry or, in its place, one that has the same name and description.
  RemoteDevice* Add(std::unique_ptr<RemoteDevice> device);
  // Takes an entry out of use. A job that is running on it goes on.
  void Retire(const RemoteDevice* device);

  // Returns the entries that are in use.
  std::vector<RemoteDevice*> List() const;
  // Visits the retired entries too.
  void ForEach(const std::function<void(RemoteDevice&)>& visit) const;

 private:
  mutable Mutex mutex_;
  std::vector<std::unique_ptr<RemoteDevice>> all_ ABSL_GUARDED_BY(mutex_);
  std::vector<RemoteDevice*> in_use_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace autotune

#endif  // SERVER_DEVICES_DEVICES_H_
