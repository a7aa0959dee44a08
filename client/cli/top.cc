// The top command.

#include <langinfo.h>
#include <unistd.h>

#include <algorithm>
#include <clocale>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_split.h"
#include "absl/time/clock.h"
#include "autotune/base/clock.h"
#include "client/cli/commands.h"
#include "client/cli/dashboard.h"
#include "client/cli/history.h"
#include "client/cli/table.h"

// ncurses is included last, since it defines macros such as OK.
#define NCURSES_NOMACROS
#include <curses.h>

namespace autotune::cli {
namespace {

void Draw(const absl::StatusOr<v1::StatsResponse>& stats, const History& history) {
  const int width = std::max(COLS, 20);
  const bool blocks = absl::string_view(nl_langinfo(CODESET)) == "UTF-8";
  const std::string text =
      stats.ok()
          ? RenderDashboard(*stats, width, history.Render(width, blocks))
          : Wrapped(Printable(stats.status().message()), 0, width) + "Trying again; q quits.\n";
  werase(stdscr);
  int row = 0;
  for (const absl::string_view line : absl::StrSplit(text, '\n')) {
    if (row == LINES) break;
    wattrset(stdscr, row == 0 ? A_BOLD : A_NORMAL);
    mvwaddstr(stdscr, row++, 0, Truncate(line, COLS).c_str());
  }
  wrefresh(stdscr);
}

}  // namespace

absl::StatusOr<bool> Top(const Options& options) {
  if (options.json || isatty(STDIN_FILENO) == 0 || isatty(STDOUT_FILENO) == 0)
    return Invalid("top needs a terminal; scripts have `stats`");
  ASSIGN_OR_RETURN(const auto connection, Connect(options));
  std::setlocale(LC_CTYPE, "");
  // The wheel's ncurses would not look where Debian keeps the common terminals.
  setenv("TERMINFO_DIRS", "/etc/terminfo:/lib/terminfo:/usr/share/terminfo", /*replace=*/0);
  if (newterm(nullptr, stdout, stdin) == nullptr)
    return Invalid("the terminal that TERM names is not known; `stats` needs none");
  const absl::Cleanup restore = [] { endwin(); };
  cbreak();
  noecho();
  curs_set(0);
  keypad(stdscr, true);
  wtimeout(stdscr, static_cast<int>(1000 * options.interval_s));
  History history;
  absl::Time sampled = absl::InfinitePast();
  // A resize arrives as a key.
  for (int key = 0; key != 'q' && key != 'Q' && isatty(STDIN_FILENO) != 0; key = wgetch(stdscr)) {
    const auto stats = connection->Call<v1::StatsResponse>("Admin/Stats", v1::StatsRequest(),
                                                           absl::Now() + absl::Seconds(3));
    if (stats.ok() && SteadyNow() - sampled >= absl::Seconds(options.interval_s / 2))
      history.Add(*stats, sampled = SteadyNow());
    Draw(stats, history);
  }
  return true;
}

}  // namespace autotune::cli
