// A mutex that Clang's thread-safety analysis understands. Mark what it guards with
// ABSL_GUARDED_BY.
//
// It is not absl::Mutex, whose timed waits follow the wall clock in the Abseil that Debian 12 has.
// Wait on it with std::condition_variable_any.
#ifndef AUTOTUNE_BASE_MUTEX_H_
#define AUTOTUNE_BASE_MUTEX_H_

#include <mutex>

#include "absl/base/thread_annotations.h"

namespace autotune {

class ABSL_LOCKABLE Mutex {
 public:
  void lock() ABSL_EXCLUSIVE_LOCK_FUNCTION() { mutex_.lock(); }
  void unlock() ABSL_UNLOCK_FUNCTION() { mutex_.unlock(); }
  bool try_lock() ABSL_EXCLUSIVE_TRYLOCK_FUNCTION(true) { return mutex_.try_lock(); }
  // Call this in a lambda, where the analysis does not see that the caller holds the mutex.
  void AssumeHeld() const ABSL_ASSERT_EXCLUSIVE_LOCK() {}

 private:
  std::mutex mutex_;
};

class ABSL_SCOPED_LOCKABLE MutexLock {
 public:
  explicit MutexLock(Mutex& mutex) ABSL_EXCLUSIVE_LOCK_FUNCTION(mutex) : mutex_(mutex) {
    mutex_.lock();
  }
  MutexLock(const MutexLock&) = delete;
  MutexLock& operator=(const MutexLock&) = delete;
  ~MutexLock() ABSL_UNLOCK_FUNCTION() { mutex_.unlock(); }

 private:
  Mutex& mutex_;
};

}  // namespace autotune

#endif  // AUTOTUNE_BASE_MUTEX_H_
