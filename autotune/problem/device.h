// Names device models and finds their libraries. No answer is shared across models or libraries.
#ifndef AUTOTUNE_PROBLEM_DEVICE_H_
#define AUTOTUNE_PROBLEM_DEVICE_H_

#include <string>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "autotune/problem/libraries.h"
#include "autotune/problem/problem.h"
#include "autotune/v1/result.pb.h"

namespace autotune {

inline bool IsGpu(const v1::Device& device) { return device.compute_capability() > 0; }

// Returns the model that results are filed under, which is stable across releases. Clocks and the
// driver are left out, since they differ among the cards of one fleet.
std::string ModelOf(const v1::Device& device);
// Corrects "1 threads" in text for people. The model itself keeps it, as it is part of stored keys.
std::string WithPlainModels(absl::string_view text);

// Returns whether `model` has the words of `query` together, in any case: "a10" is no A100.
bool NamesModel(absl::string_view query, absl::string_view model);

// Returns null if the device has no library by that name.
const v1::Library* FindLibrary(const v1::Device& device, absl::string_view name);
void AddLibrary(v1::Device& device, absl::string_view name, int major, int minor, int patch);
// Returns the device with that library and no other, as scopes, jobs and the store hold it.
v1::Device WithOnly(v1::Device device, const v1::Library& library);

// Returns RESOURCE_EXHAUSTED if the problem's tensors alone exceed the device's memory.
absl::Status CheckFits(const Problem& problem, const v1::Device& device);

}  // namespace autotune

#endif  // AUTOTUNE_PROBLEM_DEVICE_H_
