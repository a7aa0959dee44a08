#include "client/preload/route.h"

#include <array>
#include <cstdint>
#include <string>

#include "client/preload/launcher.h"
#include "client/preload/loader.h"
#include "client/preload/shared_map.h"

namespace autotune::preload {
namespace {

struct CallSite {
  const void* caller;
  const char* name;
  const char* soname;

  bool operator==(const CallSite&) const = default;
};

Route FindRoute(const CallSite& site) {
  using Routes = SharedMap<CallSite, Route>;
  Route route = Routes::Find(site);
  if (route.function != nullptr) return route;
  const std::string object = ObjectAt(site.caller);
  route.function = FunctionFor(site.caller, site.name, site.soname);
  route.ours = RunCallCounters() != nullptr && !IsNvidias(object) &&
               route.function == RealFunction(site.name, site.soname);
  route.from_torch = object.ends_with("/libtorch_cuda.so");
  Routes::Put(site, route);
  return route;
}

}  // namespace

// NOLINTNEXTLINE(bugprone-exception-escape): with no memory for a string, there is no call to make.
Route RouteFor(const void* caller, const char* name, const char* soname) noexcept {
  // A launch passes several of our exports, so each thread spares itself the lock.
  thread_local std::array<std::pair<CallSite, Route>, 61> recent;
  const CallSite site{caller, name, soname};
  auto& [known, route] = recent[reinterpret_cast<uintptr_t>(caller) % recent.size()];
  if (known != site) {
    const Route found = FindRoute(site);
    known = site;
    route = found;
  }
  return route;
}

}  // namespace autotune::preload
