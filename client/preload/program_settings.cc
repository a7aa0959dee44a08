#include "client/preload/program_settings.h"

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <initializer_list>
#include <optional>
#include <string_view>

#include "client/preload/loader.h"

namespace autotune::preload {
namespace {

std::string_view Variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

bool IsOneOf(const char* name, std::initializer_list<std::string_view> values) {
  return std::ranges::count(values, Variable(name)) > 0;
}

bool IsOn(const char* name) { return IsOneOf(name, {"1", "true", "True", "TRUE"}); }

ProgramSettings OfEnvironment() {
  // These are TensorFlow's switch, Transformer Engine's, and the two values that cuBLAS's manual
  // gives for reproducible results.
  const bool deterministic = IsOn("TF_DETERMINISTIC_OPS") ||
                             IsOneOf("NVTE_ALLOW_NONDETERMINISTIC_ALGO", {"0"}) ||
                             IsOneOf("CUBLAS_WORKSPACE_CONFIG", {":4096:8", ":16:8"});
  return {.deterministic_matmuls = deterministic,
          .deterministic_convolutions = deterministic || IsOn("TF_CUDNN_DETERMINISTIC"),
          .batch_invariant = !IsOneOf("VLLM_BATCH_INVARIANT", {"", "0"}) ||
                             !IsOneOf("CUBLAS_BATCH_INVARIANCE_FLAGS", {"", "0"}),
          .tf32_off = !IsOneOf("NVIDIA_TF32_OVERRIDE", {"", "1"}),
          .tf32_on = IsOneOf("NVIDIA_TF32_OVERRIDE", {"1"}),
          .emulates_f32 = IsOn("CUBLAS_EMULATE_SINGLE_PRECISION"),
          .emulates_f64 = IsOn("CUBLAS_EMULATE_DOUBLE_PRECISION")};
}

// Holds at::globalContext(), and three of its getters.
struct Torch {
  using Getter = bool (*)(const void* context);

  const void* context;
  Getter deterministic_algorithms, deterministic_cudnn, benchmark_cudnn;
};

// Returns null if the process has no PyTorch.
const Torch* FindTorch() {
  const auto find = [](const char* name) { return RealFunction(name, "libtorch_cpu"); };
  const auto context = reinterpret_cast<const void* (*)()>(find("_ZN2at13globalContextEv"));
  if (context == nullptr) return nullptr;
  const auto getter = [&](const char* name) {
    const auto found = reinterpret_cast<Torch::Getter>(find(name));
    // In doubt, the program is taken to ask for determinism.
    return found != nullptr ? found : +[](const void* /*context*/) { return true; };
  };
  return new Torch{context(), getter("_ZNK2at7Context23deterministicAlgorithmsEv"),
                   getter("_ZNK2at7Context18deterministicCuDNNEv"),
                   getter("_ZNK2at7Context14benchmarkCuDNNEv")};
}

static_assert(std::atomic<ProgramSettings>::is_always_lock_free);
constinit std::atomic<ProgramSettings> of_environment{};
constinit std::atomic<const Torch*> torch = nullptr;

}  // namespace

ProgramSettings CurrentSettings() {
  ProgramSettings settings = of_environment;
  if (const Torch* found = torch) {
    // A program that fixes cuDNN's bits wants its whole result to repeat.
    const bool deterministic = found->deterministic_algorithms(found->context) ||
                               found->deterministic_cudnn(found->context);
    settings.deterministic_matmuls |= deterministic;
    settings.deterministic_convolutions |= deterministic;
    settings.times_suggestions = found->benchmark_cudnn(found->context);
  }
  return settings;
}

bool TorchAllowsTf32() {
  // The symbol is at::Context::allowTF32CuDNN, and the argument 1 is at::Float32Op::CONV.
  using Getter = bool(const void* context, std::optional<int32_t> operation);
  Getter* const allows = AUTOTUNED_REAL(
      Getter, "_ZNK2at7Context14allowTF32CuDNNESt8optionalINS_9Float32OpEE", "libtorch_cpu");
  const Torch* found = torch;
  return found != nullptr && allows != nullptr && allows(found->context, 1);
}

void RefreshSettings() {
  of_environment = OfEnvironment();
  if (torch == nullptr) torch = FindTorch();
}

}  // namespace autotune::preload
