#include "client/cli/progress_bar.h"

#include <unistd.h>

#include <algorithm>
#include <cstdio>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "autotune/base/text.h"
#include "client/cli/output.h"

namespace autotune::cli {

ProgressBar::ProgressBar() : enabled_(isatty(STDERR_FILENO) != 0) {}

void ProgressBar::Show(int64_t done, int64_t total, const std::string& label,
                       const v1::Progress& progress) {
  if (!enabled_) return;
  constexpr int64_t kCells = 16;
  const int64_t filled =
      std::clamp<int64_t>(kCells * done / std::max<int64_t>(total, 1), 0, kCells);
  const std::string line = absl::StrCat(
      "[", std::string(filled, '#'), std::string(kCells - filled, '-'), "] ", done, "/", total, " ",
      absl::AsciiStrToLower(v1::Progress::Phase_Name(progress.phase())), " ", progress.tried(), "/",
      progress.found(), progress.has_best_us() ? ", best " + FormatTime(progress.best_us()) : "",
      ": ", Printable(label));
  std::fprintf(stderr, "\r%s\x1b[K", Truncate(line, TerminalWidth(STDERR_FILENO) - 1).c_str());
  shown_ = true;
}

void ProgressBar::Clear() {
  if (shown_) std::fputs("\r\x1b[K", stderr);
  shown_ = false;
}

}  // namespace autotune::cli
