// Reads the settings that a program makes outside its library calls: in its environment, and in
// PyTorch's public C++ interface. Thread-safe.
#ifndef AUTOTUNE_CLIENT_PRELOAD_PROGRAM_SETTINGS_H_
#define AUTOTUNE_CLIENT_PRELOAD_PROGRAM_SETTINGS_H_

namespace autotune::preload {

struct ProgramSettings {
  bool deterministic_matmuls;
  bool deterministic_convolutions;
  // A row of a result must not depend on how many other rows there are.
  bool batch_invariant;
  // This is true under PyTorch's `cudnn.benchmark`. It means what it does in v1::ProgramCall.
  bool times_suggestions;
  // NVIDIA's environment variables set these, and override what the calls say.
  bool tf32_off, tf32_on, emulates_f32, emulates_f64;
};

// Returns the settings in a few nanoseconds. It follows PyTorch's switches as they change.
ProgramSettings CurrentSettings();

// Returns whether PyTorch allows TF32 in convolutions, or false if its switch is not found.
bool TorchAllowsTf32();

// Reads the environment again, and looks for PyTorch. Call it for each call that is new.
void RefreshSettings();

}  // namespace autotune::preload

#endif  // AUTOTUNE_CLIENT_PRELOAD_PROGRAM_SETTINGS_H_
