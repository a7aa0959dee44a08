#ifndef SERVER_RPC_THREAD_POOL_H_
#define SERVER_RPC_THREAD_POOL_H_

#include <condition_variable>
#include <deque>
#include <functional>
#include <thread>
#include <utility>
#include <vector>

#include "autotune/base/mutex.h"

namespace autotune {

// Runs tasks on a fixed number of threads, which take them in order. Thread-safe.
class ThreadPool {
 public:
  explicit ThreadPool(int threads) {
    for (int i = 0; i < threads; ++i)
      threads_.emplace_back([this](const std::stop_token& stop) { Work(stop); });
  }

  void Post(std::function<void()> task) {
    const MutexLock lock(mutex_);
    tasks_.push_back(std::move(task));
    posted_.notify_one();
  }

 private:
  void Work(const std::stop_token& stop) {
    for (;;) {
      std::function<void()> task;
      {
        const MutexLock lock(mutex_);
        const auto has_task = [&] {
          mutex_.AssumeHeld();
          return !tasks_.empty();
        };
        if (!posted_.wait(mutex_, stop, has_task)) return;
        task = std::move(tasks_.front());
        tasks_.pop_front();
      }
      task();
    }
  }

  Mutex mutex_;
  std::condition_variable_any posted_;
  std::deque<std::function<void()>> tasks_ ABSL_GUARDED_BY(mutex_);
  std::vector<std::jthread> threads_;
};

}  // namespace autotune

#endif  // SERVER_RPC_THREAD_POOL_H_
