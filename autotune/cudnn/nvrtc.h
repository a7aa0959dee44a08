#ifndef AUTOTUNE_CUDNN_NVRTC_H_
#define AUTOTUNE_CUDNN_NVRTC_H_

namespace autotune::cudnn {

// Keeps NVRTC loaded for the life of the process. cuDNN loads and unloads that library for every
// config that compiles at run time, which costs tens of milliseconds each time. It does nothing if
// NVRTC is not installed. A cuDNN call must have been made before.
void KeepNvrtcLoaded();

}  // namespace autotune::cudnn

#endif  // AUTOTUNE_CUDNN_NVRTC_H_
