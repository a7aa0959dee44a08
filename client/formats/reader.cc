#include "client/formats/reader.h"

#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <iostream>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "autotune/base/status.h"
#include "autotune/base/text.h"
#include "client/formats/csv.h"
#include "client/formats/json_lines.h"

namespace autotune {

absl::Status ReadProblems(std::istream& stream, absl::string_view name, const Defaults& defaults,
                          const InputSink& sink) {
  TextFile file(stream, name);
  const absl::string_view head = file.Head();
  if (IsJsonLines(head)) return ReadJsonLines(file, defaults, sink);
  if (IsCsv(head)) return ReadCsv(file, defaults, sink);
  if (absl::StripAsciiWhitespace(head).empty()) return Invalid(file.name(), ": the file is empty");
  if (absl::StrContains(head, '\0') || !IsUtf8(head.substr(0, head.find('\n')))) {
    return Invalid(file.name(), ": this is not UTF-8 text; save it as UTF-8");
  }
  return Invalid(file.name(),
                 ": this is not JSON lines, nor CSV with a header such as n,c,h,w,k,r,s or m,n,k");
}

absl::Status ReadProblemFiles(const std::vector<std::string>& paths, const Defaults& defaults,
                              const InputSink& sink) {
  for (const std::string& path : paths) {
    if (path != "-" && access(path.c_str(), R_OK) != 0)
      return Invalid(Printable(path), ": ", std::strerror(errno));
    if (std::error_code ignored; std::filesystem::is_directory(path, ignored)) {
      return Invalid(Printable(path), ": this is a folder");
    }
  }
  for (const std::string& path : paths) {
    std::ifstream file;
    if (path != "-") file.open(path, std::ios::binary);
    RETURN_IF_ERROR(
        ReadProblems(path == "-" ? std::cin : file, path == "-" ? "stdin" : path, defaults, sink));
  }
  return absl::OkStatus();
}

}  // namespace autotune
