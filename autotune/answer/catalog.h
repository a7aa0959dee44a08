// Works out which device model and library version a request means. A Catalog is immutable.
#ifndef AUTOTUNE_ANSWER_CATALOG_H_
#define AUTOTUNE_ANSWER_CATALOG_H_

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "autotune/problem/problem.h"
#include "autotune/problem/result_key.h"
#include "autotune/v1/service.pb.h"

namespace autotune {

// An entry is one device, or one library version that the store has results for.
struct CatalogEntry {
  v1::Device device;
  v1::DeviceStatus::Role role = v1::DeviceStatus::ANSWERS_ONLY;
  // The instance identifies a device. It is empty for ANSWERS_ONLY.
  std::string instance;
  // A former entry was once in a cluster and has no answers. It matches only if no other does.
  bool former = false;
};

// Returns each model once, with its instances and library versions. Versions that run come first.
std::vector<v1::DeviceStatus> ListModels(std::vector<CatalogEntry> entries);

// Returns INVALID_ARGUMENT if the target is malformed.
absl::Status CheckTarget(const v1::Target& target);

// A Scope says where one problem's answer is filed.
struct Scope {
  ResultKey key;
  // The device lists only the key's library.
  v1::Device device;
};

// Holds the entries of the one device model that a request means.
class Catalog {
 public:
  // Returns INVALID_ARGUMENT if the target is malformed, or means several models, which it lists.
  static absl::StatusOr<Catalog> For(const v1::Target& target, std::vector<CatalogEntry> entries);

  // Returns NOT_FOUND if the daemon knows no such device.
  absl::StatusOr<std::string> Model() const {
    if (!no_device_.ok()) return no_device_;
    return model_;
  }

  // Returns the scope for the first library that runs the problem and that the target names, or
  // else the first that the device has. Errors are Model's, or INVALID_ARGUMENT if several versions
  // could be meant. A version that is named but unknown gives a scope with no answers.
  absl::StatusOr<Scope> ScopeOf(const Problem& problem) const;
  // Does the same for the library of that name. The key then has no problem.
  absl::StatusOr<Scope> ScopeOf(const std::string& name) const;

 private:
  Catalog() = default;

  v1::Target target_;
  std::string model_;
  std::vector<CatalogEntry> entries_;
  absl::Status no_device_;
};

}  // namespace autotune

#endif  // AUTOTUNE_ANSWER_CATALOG_H_
