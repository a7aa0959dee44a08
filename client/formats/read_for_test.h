#ifndef AUTOTUNE_CLIENT_FORMATS_READ_FOR_TEST_H_
#define AUTOTUNE_CLIENT_FORMATS_READ_FOR_TEST_H_

#include <sstream>
#include <string>
#include <vector>

#include "client/formats/reader.h"
#include "tests/support/testing.h"

namespace autotune {

// "name: key" or the error, for each input; then the file's own error, if any.
inline std::vector<std::string> ReadText(const std::string& text, const Defaults& defaults = {}) {
  std::istringstream stream(text);
  std::vector<std::string> lines;
  const absl::Status status = ReadProblems(stream, "in", defaults, [&](const Input& input) {
    lines.push_back(input.problem.ok() ? input.name + ": " + input.problem->key()
                                       : std::string(input.problem.status().message()));
    return absl::OkStatus();
  });
  if (!status.ok()) lines.push_back("file: " + std::string(status.message()));
  return lines;
}

}  // namespace autotune

#endif  // AUTOTUNE_CLIENT_FORMATS_READ_FOR_TEST_H_
