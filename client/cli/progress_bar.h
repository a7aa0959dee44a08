#ifndef AUTOTUNE_CLIENT_CLI_PROGRESS_BAR_H_
#define AUTOTUNE_CLIENT_CLI_PROGRESS_BAR_H_

#include <cstdint>
#include <string>

#include "autotune/v1/service.pb.h"

namespace autotune::cli {

// Shows progress on one line of standard error, if that is a terminal, and erases it at the end.
class ProgressBar {
 public:
  ProgressBar();
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar() { Clear(); }

  void Show(int64_t done, int64_t total, const std::string& label, const v1::Progress& progress);
  // Shows a text like "12000 records so far", for work whose end is not known.
  void ShowCount(int64_t done, const char* noun);
  // Erases the line. Call it before printing anything else.
  void Clear();

 private:
  void ShowLine(const std::string& line);

  const bool enabled_;
  bool shown_ = false;
};

}  // namespace autotune::cli

#endif  // AUTOTUNE_CLIENT_CLI_PROGRESS_BAR_H_
