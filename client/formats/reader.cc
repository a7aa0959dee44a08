#include "client/formats/reader.h"

#include <re2/re2.h>
#include <unistd.h>

#include <algorithm>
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
#include "client/formats/foreign.h"
#include "client/formats/json_lines.h"
#include "client/formats/logs.h"
#include "client/formats/tunableop_file.h"
#include "client/formats/xla_cache_file.h"
#include "client/formats/xla_results.h"

namespace autotune {
namespace {

bool HasXlaKeys(absl::string_view head) { return absl::StrContains(head, "\"hlo\""); }

// Sets `foreign` if the error is that the file is in no known format.
absl::Status ReadAny(TextFile& file, const Defaults& defaults, const InputSink& sink,
                     bool& foreign) {
  const absl::string_view head = file.Head();
  if (IsXlaResults(head)) return ReadXlaResults(file, sink);
  if (IsXlaCache(head)) return ReadXlaCache(file, sink);
  const absl::string_view first_line = head.substr(0, head.find_first_of("\r\n"));
  const bool is_text = !absl::StrContains(head, '\0') && IsUtf8(first_line);
  // A log may be JSON too, and so is a notebook.
  if (IsLog(WithoutPreamble(head)) && !absl::StartsWith(head, "SQLite") &&
      !(IsJsonLines(head) && HasXlaKeys(head)))
    return ReadLog(file, defaults, sink).status();
  // In a file of TunableOp's, a comment could pass for a header.
  const bool is_table = IsCsv(IsTunableOpFile(head) ? WithoutPreamble(head) : head);
  if (is_table && !IsJsonLines(head)) return ReadCsv(file, defaults, sink);
  if (IsTunableOpFile(head) && !IsJsonLines(head)) return ReadLog(file, defaults, sink).status();
  const std::string kind = ForeignKind(is_text ? WithoutPreamble(head) : head);
  if (kind.empty() && IsJsonLines(head)) return ReadJsonLines(file, defaults, sink);
  foreign = true;
  if (absl::StripAsciiWhitespace(head).empty() && head.size() < TextFile::kHeadBytes / 2)
    return Invalid(file.name(), ": the file is empty");
  if (is_text) {
    // A program may print a lot before its first call.
    const absl::StatusOr<bool> is_log = ReadLog(file, defaults, sink);
    foreign = is_log.ok() && !*is_log;
    if (!foreign) return is_log.status();
  }
  if (!kind.empty()) return Invalid(file.name(), ": this is ", kind);
  if (!is_text) return Invalid(file.name(), ": this is not UTF-8 text; save it as UTF-8");
  return Invalid(
      file.name(),
      ": it has no call of XLA, cuBLASLt or PyTorch in it, and is neither JSON lines nor "
      "CSV with a header such as n,c,h,w,k,r,s or m,n,k");
}

// Returns the files below the folder in sorted order, without hidden files and folders.
absl::StatusOr<std::vector<std::string>> FilesIn(const std::string& folder) {
  namespace fs = std::filesystem;
  std::vector<std::string> files;
  std::error_code error;
  for (fs::recursive_directory_iterator next(folder, error), end; !error && next != end;
       next.increment(error)) {
    if (std::error_code ignored; next->path().filename().string().starts_with('.')) {
      next.disable_recursion_pending();
    } else if (next->is_regular_file(ignored)) {
      files.push_back(next->path());
    }
  }
  if (error) return Invalid(Printable(folder), ": ", error.message());
  std::ranges::sort(files);
  return files;
}

// Returns whether --xla_dump_to wrote the file, and it is no optimised module. Such a file holds no
// call, or the same calls at an earlier stage.
bool IsRestOfXlaDump(const std::string& path) {
  static const RE2 kDumped(R"((?:^|/)(?:\w+\.)?module_\d{4,}\.[^/]*$)", RE2::Latin1);
  return RE2::PartialMatch(path, kDumped) && !path.ends_with("after_optimizations.txt");
}

absl::Status ReadFolder(const std::string& folder, const Defaults& defaults,
                        const InputSink& sink) {
  ASSIGN_OR_RETURN(std::vector<std::string> paths, FilesIn(folder));
  // Modules that were picked out of a dump are all read.
  if (std::ranges::any_of(
          paths, [](const std::string& path) { return path.ends_with("after_optimizations.txt"); }))
    std::erase_if(paths, IsRestOfXlaDump);
  bool any = false;
  for (const std::string& path : paths) {
    std::ifstream stream(path, std::ios::binary);
    if (!stream) return Invalid(Printable(path), ": ", std::strerror(errno));
    TextFile file(stream, path);
    bool foreign = false;
    const absl::Status status = ReadAny(file, defaults, sink, foreign);
    RETURN_IF_ERROR(foreign ? sink({"", status, Input::kForeignFile}) : status);
    any |= !foreign;
  }
  return any ? absl::OkStatus()
             : Invalid(Printable(folder), ": the folder has no file of problems");
}

}  // namespace

absl::Status ReadProblems(std::istream& stream, absl::string_view name, const Defaults& defaults,
                          const InputSink& sink) {
  TextFile file(stream, name);
  bool foreign = false;
  return ReadAny(file, defaults, sink, foreign);
}

absl::Status ReadProblemFiles(const std::vector<std::string>& paths, const Defaults& defaults,
                              const InputSink& sink) {
  for (const std::string& path : paths) {
    if (path != "-" && access(path.c_str(), R_OK) != 0)
      return Invalid(Printable(path), ": ", std::strerror(errno));
  }
  for (const std::string& path : paths) {
    if (std::error_code ignored; path != "-" && std::filesystem::is_directory(path, ignored)) {
      RETURN_IF_ERROR(ReadFolder(path, defaults, sink));
      continue;
    }
    std::ifstream file;
    if (path != "-") file.open(path, std::ios::binary);
    RETURN_IF_ERROR(
        ReadProblems(path == "-" ? std::cin : file, path == "-" ? "stdin" : path, defaults, sink));
  }
  return absl::OkStatus();
}

}  // namespace autotune
