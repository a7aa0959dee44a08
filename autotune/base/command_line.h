// Adds to CLI11 what autotuned and autotunectl share: plain help, and suggestions for typos.
#ifndef AUTOTUNE_BASE_COMMAND_LINE_H_
#define AUTOTUNE_BASE_COMMAND_LINE_H_

#include <CLI/CLI.hpp>
#include <algorithm>
#include <map>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "autotune/base/text.h"

namespace autotune {

inline std::string DidYouMean(const std::string& word, const std::vector<std::string>& known) {
  const std::string near = Nearest(word, known);
  return near.empty() ? "" : "; did you mean " + near + "?";
}

// Makes the option accept only these words.
inline CLI::Option* TakesOneOf(CLI::Option* option, const std::vector<std::string>& words) {
  return option->type_name(absl::StrJoin(words, "|"))->check([words](const std::string& word) {
    if (std::ranges::count(words, word) > 0) return std::string();
    return absl::StrCat(Quoted(word), " is not ", OneOf(words), DidYouMean(word, words));
  });
}

// Formats help that shows what a value stands for, where CLI11 would show its type.
class PlainHelp : public CLI::Formatter {
 public:
  PlainHelp() { column_width(32); }

  std::string make_option_name(const CLI::Option* option, bool positional) const override {
    return positional || option->get_lnames().empty() ? option->get_name(true, false)
                                                      : "--" + option->get_lnames()[0];
  }

  std::string make_option_opts(const CLI::Option* option) const override {
    if (option->get_expected_min() == 0 || !option->nonpositional()) return "";
    static const std::map<std::string, std::string> kByEnding = {
        {"algorithm", "KNOBS"},  {"allow", "LIST"},       {"budget", "TIME"},
        {"build", "ID"},         {"ca", "FILE"},          {"cert", "FILE"},
        {"cuda", "VERSION"},     {"dim", "NAME=SIZE"},    {"dtype", "TYPE"},
        {"file", "FILE"},        {"for", "AGE"},          {"jax", "VERSION"},
        {"key", "FILE"},         {"layout", "LAYOUT"},    {"match", "WORDS"},
        {"out", "FILE"},         {"python", "PROGRAM"},   {"record", "DIR"},
        {"server", "HOST:PORT"}, {"than", "AGE"},         {"timeout", "SECONDS"},
        {"lease", "SECONDS"},    {"interval", "SECONDS"}, {"to", "VERSION"},
        {"tokens", "SIZES"},     {"torch", "VERSION"},    {"tp", "N"},
        {"batch", "N"},          {"why", "REASON"},       {"workspace", "SIZE"},
        {"speedup", "RATIO"},    {"after", "TIME"},       {"wait", "TIME"},
        {"seconds", "SIZES"},    {"steps", "N"},          {"guidance", "SCALE"},
        {"size", "SIZES"},       {"resolution", "SIZES"}};
    const std::string given = option->get_type_name();
    const std::string type =
        given.substr(0, given.starts_with("HOST") ? given.size() : given.find(':'));
    if (!type.empty() && type != "TEXT" && type != "FLOAT" && !type.ends_with("INT"))
      return " " + type;
    const std::string& name = option->get_lnames().at(0);
    const auto known = kByEnding.find(name.substr(name.rfind('-') + 1));
    return " " + (known != kByEnding.end() ? known->second : type.ends_with("INT") ? "N" : "NAME");
  }

  std::string make_option_desc(const CLI::Option* option) const override {
    constexpr size_t kWidth = 68;
    std::string text = option->get_description();
    if (option->get_required() && option->nonpositional()) text += " (required)";
    if (option->get_expected_min() > 0 && !option->get_default_str().empty())
      absl::StrAppend(&text, " (default: ", option->get_default_str(), ")");
    for (size_t start = 0; text.size() - start > kWidth;) {
      const size_t space = text.rfind(' ', start + kWidth);
      if (space == std::string::npos || space < start) break;
      text[space] = '\n';
      start = space + 1;
    }
    return text;
  }
};

inline void SetExamples(CLI::App& command, const std::string& program,
                        const std::vector<std::string>& lines) {
  std::string text = lines.size() == 1 ? "Example:" : "Examples:";
  for (const std::string& line : lines) absl::StrAppend(&text, "\n  $ ", program, " ", line);
  command.footer(text);
}

// Returns one line that says what is wrong with `words`, whose first is the program's name.
inline std::string UsageError(const CLI::App& app, const std::vector<std::string>& words,
                              const CLI::ParseError& error) {
  const CLI::App* command = &app;
  std::string path = app.get_name();
  std::vector<std::string> flags;
  std::map<std::string, const CLI::Option*> options;
  const auto enter = [&] {
    for (const CLI::Option* option : command->get_options()) {
      for (const std::string& name : option->get_lnames())
        options[flags.emplace_back("--" + name)] = option;
    }
  };
  enter();
  for (size_t i = 1; i < words.size() && words[i] != "--"; ++i) {
    const std::string flag = words[i].substr(0, words[i].find('='));
    if (flag.starts_with("--") && !options.contains(flag)) {
      const std::string hint = DidYouMean(flag, flags);
      return absl::StrCat(Quoted(flag), " is no flag of `", path, "`",
                          hint.empty() ? "; see --help" : hint);
    }
    if (flag.starts_with('-')) {
      if (options.contains(words[i]) && options[flag]->get_expected_min() > 0) ++i;
      continue;
    }
    std::vector<std::string> names;
    for (const CLI::App* each : command->get_subcommands({})) names.push_back(each->get_name());
    if (std::ranges::count(names, words[i]) > 0) {
      command = command->get_subcommand(words[i]);
      absl::StrAppend(&path, " ", words[i]);
      enter();
    } else if (const std::string hint = DidYouMean(words[i], names);
               !hint.empty() || command->get_require_subcommand_min() > 0) {
      return absl::StrCat(Quoted(words[i]), " is no command of `", path, "`",
                          hint.empty() ? "; see --help" : hint);
    }
  }
  const std::string what = Printable(error.what());
  if (what.ends_with('?')) return what;
  return absl::StrCat(what.starts_with("A subcommand is required") ? "a command is missing" : what,
                      "; see `", path, " --help`");
}

}  // namespace autotune

#endif  // AUTOTUNE_BASE_COMMAND_LINE_H_
