// Which device model and library version a request means.
#ifndef AUTOTUNE_SERVER_CATALOG_H_
#define AUTOTUNE_SERVER_CATALOG_H_

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "autotune/problem/problem.h"
#include "autotune/v1/service.pb.h"
#include "storage/store.h"

namespace autotune {

// One device, or one library version that the store has results for.
struct CatalogEntry {
  v1::Device device;
  v1::DeviceStatus::Role role = v1::DeviceStatus::ANSWERS_ONLY;
  // Of a device; empty for ANSWERS_ONLY.
  std::string instance;
};

// One entry for each model, with its instances and every library version, those that run first.
std::vector<v1::DeviceStatus> ListModels(std::vector<CatalogEntry> entries);

// Where one problem's answer is filed, and what could make one.
struct Scope {
  ResultKey key;
  // With the library of the key alone.
  v1::Device device;
  v1::DeviceStatus::Role role;
  // Empty for ANSWERS_ONLY.
  std::string instance;
};

// The entries of the one device model that a request means.
class Catalog {
 public:
  // INVALID_ARGUMENT if the target is malformed, or means several models, which it lists.
  static absl::StatusOr<Catalog> For(const v1::Target& target, std::vector<CatalogEntry> entries);

  // NOT_FOUND if the daemon knows no such device. INVALID_ARGUMENT if several versions could be
  // meant. A version that is named but unknown gives a scope with no answers.
  absl::StatusOr<Scope> ScopeOf(const Problem& problem) const;

 private:
  Catalog() = default;

  v1::Target target_;
  std::string model_;
  std::vector<CatalogEntry> entries_;
  absl::Status no_device_;
};

}  // namespace autotune

#endif  // AUTOTUNE_SERVER_CATALOG_H_
