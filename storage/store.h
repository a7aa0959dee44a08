#ifndef AUTOTUNE_STORAGE_STORE_H_
#define AUTOTUNE_STORAGE_STORE_H_

#include <compare>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "autotune/v1/result.pb.h"
#include "autotune/v1/service.pb.h"
#include "storage/sqlite.h"

namespace autotune {

// What a result is filed under.
struct ResultKey {
  std::string problem;
  std::string model;
  std::string library;
  std::string version;
  v1::CacheState cache_state = v1::CACHE_COLD;

  static ResultKey Of(const v1::TuningResult& result);
  auto operator<=>(const ResultKey&) const = default;
};

// The results of one daemon, in one SQLite file. docs/storage.md has the format.
//
// Thread-safe. A write is on disk when it returns, and reads do not wait for writes. Errors are
// sqlite::Connection's; none of them means "not found".
class Store {
 public:
  // Creates or migrates the file, and owns it until destroyed. FAILED_PRECONDITION: another daemon
  // owns it, it is another program's, or its format is newer. Such a file is left untouched.
  static absl::StatusOr<std::unique_ptr<Store>> Open(const std::string& path);
  Store(const Store&) = delete;
  Store& operator=(const Store&) = delete;
  ~Store();

  enum class Failures : uint8_t { kOmit, kInclude };
  absl::StatusOr<std::optional<v1::TuningResult>> Latest(const ResultKey& key,
                                                         Failures failures = Failures::kOmit);
  // Adds the next revision, and returns it. Earlier ones never change.
  absl::StatusOr<v1::TuningResult> Append(v1::TuningResult result);

  // One entry for each device model and library version with a result; each lists that library.
  std::vector<v1::Device> Devices() const;

  struct Reply {
    ResultKey key;
    v1::Answer* answer;
  };
  // What this build was first told, if anything.
  absl::StatusOr<std::optional<v1::Answer>> FirstReply(const std::string& build_id,
                                                       const v1::Constraints& constraints,
                                                       const ResultKey& key);
  // Records each answer as the build's first, or overwrites it with the one that was.
  absl::Status Freeze(const std::string& build_id, const v1::Constraints& constraints,
                      absl::Span<const Reply> replies);

 private:
  explicit Store(std::string path) : path_(std::move(path)) {}
  absl::Status Initialize();
  absl::Status Read(const std::function<absl::Status(sqlite::Connection&)>& body);
  absl::Status Write(const std::function<absl::Status(sqlite::Connection&)>& body);
  absl::Status LoadDevices();

  const std::string path_;
  int lock_fd_ = -1;
  std::mutex write_mutex_;
  std::unique_ptr<sqlite::Connection> writer_;
  mutable std::mutex mutex_;
  std::vector<std::unique_ptr<sqlite::Connection>> idle_readers_;
  std::vector<v1::Device> devices_;
};

}  // namespace autotune

#endif  // AUTOTUNE_STORAGE_STORE_H_
