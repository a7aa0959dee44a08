#include "client/cli/report_page.h"

#include <algorithm>
#include <map>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "autotune/base/text.h"
#include "client/cli/output.h"
#include "client/run/config_relay.h"

namespace autotune::cli {
namespace {

constexpr int kChartedCalls = 15;

constexpr const char* kHead = R"(<!doctype html>
<html lang="en"><head><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>What tuning gains</title>
<style>
:root { color-scheme: light dark; --default: #9aa3ad; --tuned: #1f7fd6; --faint: #8883; }
body { font: 15px/1.5 system-ui, sans-serif; max-width: 64rem; margin: 2rem auto; padding: 0 1rem; overflow-wrap: anywhere; }
h2 { margin: 2.5rem 0 0; }
small { display: block; opacity: .75; }
.row { display: grid; grid-template-columns: minmax(0, 2fr) minmax(0, 3fr) 4rem; gap: 1rem; align-items: center; padding: .4rem 0; border-top: 1px solid var(--faint); }
.row > b { justify-self: end; white-space: nowrap; }
.bars { padding-right: 4.5rem; font-size: 12px; }
.bar { position: relative; height: 14px; margin: 2px 0; border-radius: 0 3px 3px 0; }
.bar > span { position: absolute; left: 100%; padding-left: .4rem; line-height: 14px; white-space: nowrap; }
.default { background: var(--default); }
.tuned { background: var(--tuned); }
.key { display: inline-block; width: .8em; height: .8em; margin: 0 .3em; }
details { margin-top: 1rem; overflow-x: auto; }
table { border-collapse: collapse; width: 100%; font-size: 13px; }
th, td { padding: .2rem .5rem; border-top: 1px solid var(--faint); text-align: left; }
:is(th, td):nth-child(n+2):nth-child(-n+4) { text-align: right; white-space: nowrap; }
</style></head><body>
<h1>What tuning gains</h1>
)";

std::string Escaped(absl::string_view text) {
  return absl::StrReplaceAll(Printable(text),
                             {{"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}, {"\"", "&quot;"}});
}

std::string Titled(const std::string& title, const std::string& below) {
  return absl::StrCat(Escaped(title), "<small>", Escaped(below), "</small>");
}

std::string Titled(const v1::ModelGain::Call& call) {
  return call.name().empty() ? Titled(call.summary(), "") : Titled(call.name(), call.summary());
}

std::string CoverageText(const v1::ModelGain& gain) {
  return absl::StrFormat("%.1f%% of its calls' FLOPs are tuned", 100 * gain.tuned_flops_share());
}

// A pair of bars, on a scale that ends at `full_us`.
std::string ChartRow(const std::string& label, double default_us, double tuned_us, double full_us) {
  const auto bar = [&](const char* kind, double time_us) {
    return absl::StrFormat(
        R"(<div class="bar %s" style="width:%.2f%%" title="%s"><span>%s</span></div>)", kind,
        100 * time_us / full_us, kind, FormatTime(time_us));
  };
  return absl::StrCat(R"(<div class="row"><div>)", label, R"(</div><div class="bars">)",
                      bar("default", default_us), bar("tuned", tuned_us), "</div><b>",
                      SpeedupText(default_us / tuned_us), "</b></div>\n");
}

std::string Section(const v1::ModelGain& gain) {
  std::string html =
      absl::StrCat("<section><h2>", Escaped(gain.model()), "</h2><small>",
                   Escaped(PlatformText(gain)), "</small><p>", GainText(gain), "</p>\n");
  std::vector<const v1::ModelGain::Call*> charted;
  std::string rows;
  double full_us = 0;
  for (const v1::ModelGain::Call& call : gain.calls()) {
    const bool timed = call.has_time_us();
    absl::StrAppend(&rows, "<tr><td>", Titled(call), "<td>", call.count(), "<td>",
                    timed ? FormatTime(call.default_time_us()) : "", "<td>",
                    timed ? FormatTime(call.time_us()) : "", "<td>", Escaped(call.note()), "\n");
    if (!timed || charted.size() == kChartedCalls) continue;
    charted.push_back(&call);
    full_us = std::max(full_us, static_cast<double>(call.count()) *
                                    std::max(call.default_time_us(), call.time_us()));
  }
  if (!charted.empty()) html += "<h3>The calls that save the most</h3>\n";
  for (const v1::ModelGain::Call* call : charted) {
    const auto count = static_cast<double>(call->count());
    html +=
        ChartRow(Titled(*call), count * call->default_time_us(), count * call->time_us(), full_us);
  }
  absl::StrAppend(&html,
                  "<details><summary>Every call, with the time of one</summary><table>"
                  "<tr><th>Call<th>Count<th>Default<th>Tuned<th>Algorithm\n",
                  rows, "</table></details>\n");
  if (!gain.shared().empty()) {
    html += "<h3>Other tuners' results, which autotuned has not checked</h3><ul>";
    for (const v1::SharedTunings& shared : gain.shared())
      absl::StrAppend(&html, "<li>", Escaped(run::SharedText(shared)));
    html += "</ul>";
  }
  if (!gain.slowdowns().empty()) {
    html += "<h3>Slower since an upgrade</h3><ul>";
    for (const v1::ModelGain::Slowdown& slowdown : gain.slowdowns())
      absl::StrAppend(&html, "<li>", Escaped(SlowdownText(slowdown)));
    html += "</ul>";
  }
  if (!gain.not_covered().empty()) {
    html += "<h3>Not covered</h3><ul>";
    for (const std::string& remark : gain.not_covered())
      absl::StrAppend(&html, "<li>", Escaped(remark));
    html += "</ul>";
  }
  return html + "</section>\n";
}

}  // namespace

std::string PlatformText(const v1::ModelGain& gain) {
  if (gain.libraries().empty()) return gain.shared().empty() ? "no device" : gain.device();
  return absl::StrCat(
      gain.device(), ", with ",
      absl::StrJoin(gain.libraries(), " and ",
                    [](std::string* out, const v1::Library& each) { *out += LibraryText(each); }));
}

void TellCallsApart(v1::ModelGain& gain) {
  using Words = std::vector<std::string>;
  std::map<std::string, std::vector<v1::ModelGain::Call*>> by_summary;
  for (v1::ModelGain::Call& call : *gain.mutable_calls())
    by_summary[call.summary()].push_back(&call);
  for (const auto& [summary, calls] : by_summary) {
    std::map<std::string, size_t> calls_with;
    for (const v1::ModelGain::Call* call : calls) {
      for (const std::string& word : Words(absl::StrSplit(call->key(), ' '))) ++calls_with[word];
    }
    for (v1::ModelGain::Call* call : calls) {
      Words own = absl::StrSplit(call->key(), ' ');
      std::erase_if(own, [&, all = calls.size()](const std::string& word) {
        return calls_with[word] >= all;
      });
      if (!own.empty())
        call->set_summary(absl::StrCat(summary, " (", absl::StrJoin(own, " "), ")"));
    }
  }
}

std::string GainText(const v1::ModelGain& gain) {
  if (gain.calls().empty()) return "It made no call to cuDNN or cuBLAS.";
  if (!gain.has_speedup()) return "None of its calls is tuned yet.";
  const auto untuned = std::ranges::count(gain.calls(), false, &v1::ModelGain::Call::has_time_us);
  return absl::StrCat(SpeedupText(gain.speedup()), ": ", FormatTime(gain.default_time_us()),
                      " by default, ", FormatTime(gain.time_us()), " tuned.",
                      untuned == 0 ? ""
                                   : absl::StrFormat(" Not tuned, and not in these times: %d of "
                                                     "its %d problems, with %.1f%% of their FLOPs.",
                                                     untuned, gain.calls_size(),
                                                     100 * (1 - gain.tuned_flops_share())));
}

std::string SlowdownText(const v1::ModelGain::Slowdown& slowdown) {
  return absl::StrCat(slowdown.call(), " takes ", FormatTime(slowdown.time_us()), ", and took ",
                      FormatTime(slowdown.earlier_time_us()), " with ",
                      LibraryText(slowdown.earlier_library()), ".");
}

std::string ReportPage(const std::vector<v1::ModelGain>& gains) {
  std::string html = absl::StrCat(
      kHead, "<p>", kKernelTimesCaveat,
      R"(</p><p><i class="key default"></i>By default <i class="key tuned"></i>Tuned</p><div id="models">)");
  // Models differ in size a thousandfold, so each has a scale of its own.
  for (const v1::ModelGain& gain : gains) {
    if (!gain.has_speedup()) continue;
    html += ChartRow(Titled(gain.model(), PlatformText(gain) + "; " + CoverageText(gain)),
                     gain.default_time_us(), gain.time_us(),
                     std::max(gain.default_time_us(), gain.time_us()));
  }
  html += "</div>\n";
  for (const v1::ModelGain& gain : gains) html += Section(gain);
  return html + "</body></html>\n";
}

}  // namespace autotune::cli
