// Renders what models gain as one self-contained HTML page.

#ifndef CLIENT_CLI_REPORT_PAGE_H_
#define CLIENT_CLI_REPORT_PAGE_H_

#include <string>
#include <vector>

#include "autotune/v1/model.pb.h"

namespace autotune::cli {

inline constexpr const char* kKernelTimesCaveat =
    "These are kernel times of convolutions and matmuls, each weighted by how often the model "
    "makes the call. They are not end-to-end times.";

// Returns a text like "NVIDIA H100 ..., with cudnn 9.19.0".
std::string PlatformText(const v1::ModelGain& gain);
// Returns a text like "1.12x: 9.00 ms by default, 8.04 ms tuned.", and says what is not tuned.
std::string GainText(const v1::ModelGain& gain);
std::string SlowdownText(const v1::ModelGain::Slowdown& slowdown);

std::string ReportPage(const std::vector<v1::ModelGain>& gains);

// Where problems share a summary, adds to each the words of its key that the others do not all
// have.
void TellCallsApart(v1::ModelGain& gain);

}  // namespace autotune::cli

#endif  // CLIENT_CLI_REPORT_PAGE_H_
