#include "autotune/cudnn/nvrtc.h"

#include <cudnn_graph.h>
#include <dlfcn.h>

#include <string>
#include <vector>

#include "absl/strings/str_cat.h"

namespace autotune::cudnn {
namespace {

// Returns the folders in which the loader looks for a library that cuDNN asks for, in order.
std::vector<std::string> SearchPathOfCudnn() {
  void* const cudnn = dlopen("libcudnn_graph.so.9", RTLD_LAZY | RTLD_NOLOAD);
  Dl_serinfo size{};
  if (cudnn == nullptr || dlinfo(cudnn, RTLD_DI_SERINFOSIZE, &size) != 0) return {};
  std::vector<Dl_serinfo> room(size.dls_size / sizeof(size) + 1, size);
  if (dlinfo(cudnn, RTLD_DI_SERINFO, room.data()) != 0) return {};
  const Dl_serpath* const paths = room[0].dls_serpath;
  std::vector<std::string> folders(size.dls_cnt);
  for (size_t i = 0; i < folders.size(); ++i) folders[i] = paths[i].dls_name;
  return folders;
}

// A host may have several copies, and cuDNN will use whichever is loaded. So this takes the one
// that cuDNN would find for itself.
void* LoadNvrtc() {
  const std::string name = absl::StrCat("libnvrtc.so.", cudnnGetCudartVersion() / 1000);
  for (const std::string& folder : SearchPathOfCudnn()) {
    if (void* const library = dlopen(absl::StrCat(folder, "/", name).c_str(), RTLD_LAZY))
      return library;
  }
  return dlopen(name.c_str(), RTLD_LAZY);
}

}  // namespace

void KeepNvrtcLoaded() { [[maybe_unused]] static void* const kNvrtc = LoadNvrtc(); }

}  // namespace autotune::cudnn
