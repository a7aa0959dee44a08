// What a program asks for by other means than its calls: through its environment, and through
// PyTorch's public C++ interface. Thread-safe.
#ifndef AUTOTUNE_CLIENT_PRELOAD_PROGRAM_SETTINGS_H_
#define AUTOTUNE_CLIENT_PRELOAD_PROGRAM_SETTINGS_H_

namespace autotune::preload {

struct ProgramSettings {
  bool deterministic_matmuls;
  bool deterministic_convolutions;
  // A row of a result must not depend on how many other rows there are.
  bool batch_invariant;
  // As in v1::ProgramCall.
  bool times_suggestions;
  // By NVIDIA's variables, whatever the calls say.
  bool tf32_off, tf32_on, emulates_f32, emulates_f64;
};

// Takes a few nanoseconds. It follows PyTorch's switches as they change.
ProgramSettings CurrentSettings();

// In convolutions.
bool TorchAllowsTf32();

// Reads the environment again, and looks for PyTorch. Call it for each call that is new.
void RefreshSettings();

}  // namespace autotune::preload

#endif  // AUTOTUNE_CLIENT_PRELOAD_PROGRAM_SETTINGS_H_
