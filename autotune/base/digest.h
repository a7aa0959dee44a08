// Digest returns the SHA-256 of its input, as unpadded URL-safe base64.
#ifndef AUTOTUNE_BASE_DIGEST_H_
#define AUTOTUNE_BASE_DIGEST_H_

#include <string>

#include "absl/strings/string_view.h"

namespace autotune {

std::string Digest(absl::string_view bytes);

}  // namespace autotune

#endif  // AUTOTUNE_BASE_DIGEST_H_
