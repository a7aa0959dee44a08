#include "autotune/onednn/cpu_backend.h"
#include "autotune/worker/serve.h"

int main() { autotune::Serve(autotune::onednn::MakeCpuBackend); }
