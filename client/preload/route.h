// Decides where a call to one of the preloaded library's exports has to go.
#ifndef AUTOTUNE_CLIENT_PRELOAD_ROUTE_H_
#define AUTOTUNE_CLIENT_PRELOAD_ROUTE_H_

namespace autotune::preload {

struct Route {
  // This is the function that the caller would have got without this library.
  void* function;
  // The call is ours to look at: the process is part of a run, the caller is not one of NVIDIA's
  // libraries, and it uses the copy of the library that RealFunction finds.
  bool ours;
  bool from_torch;
};

// `caller` is the export's return address. `name` and `soname` must be string literals.
// Thread-safe.
Route RouteFor(const void* caller, const char* name, const char* soname) noexcept;

}  // namespace autotune::preload

#endif  // AUTOTUNE_CLIENT_PRELOAD_ROUTE_H_
