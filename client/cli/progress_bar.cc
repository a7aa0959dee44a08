#include "client/cli/progress_bar.h"

#include <unistd.h>

#include <algorithm>
#include <cstdio>

#include "absl/strings/str_cat.h"
#include "autotune/base/text.h"
#include "client/cli/dashboard.h"
#include "client/cli/output.h"

namespace autotune::cli {

ProgressBar::ProgressBar() : enabled_(isatty(STDERR_FILENO) != 0) {}

void ProgressBar::Show(int64_t done, int64_t total, const std::string& label,
                       const v1::Progress& progress) {
  if (!enabled_) return;
  const std::string line = absl::StrCat(
      "[", Bar(static_cast<double>(done), std::max(static_cast<double>(total), 1.0), 16, '-'), "] ",
      done, "/", total, " ", ProgressText(progress), ": ", Printable(label));
  ShowLine(line);
}

void ProgressBar::ShowCount(int64_t done, const char* noun) {
  if (enabled_) ShowLine(Counted(done, noun) + " so far");
}

void ProgressBar::ShowLine(const std::string& line) {
  std::fflush(stdout);
  std::fprintf(stderr, "\r%s\x1b[K", Truncate(line, TerminalWidth(STDERR_FILENO) - 1).c_str());
  shown_ = true;
}

void ProgressBar::Clear() {
  if (shown_) std::fputs("\r\x1b[K", stderr);
  shown_ = false;
}

}  // namespace autotune::cli
