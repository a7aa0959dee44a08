#include "server/rpc/auth.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "autotune/base/digest.h"
#include "autotune/base/small_file.h"
#include "autotune/base/text.h"

namespace autotune {
namespace {

// The names are indexed by Role.
constexpr std::array kRoleNames = {"read", "tune", "tune", "admin"};
constexpr size_t kShortestToken = 16;

absl::Status AddToken(absl::string_view line, std::map<std::string, Identity>& identities) {
  std::vector<std::string> words = absl::StrSplit(line, absl::ByAnyChar(" \t"), absl::SkipEmpty());
  words.erase(std::ranges::find_if(words, [](const std::string& word) { return word[0] == '#'; }),
              words.end());
  if (words.empty()) return absl::OkStatus();
  static const std::map<std::string, Role> kRoles = {
      {"read", Role::kRead}, {"tune", Role::kPush}, {"admin", Role::kAdmin}};
  const auto role = kRoles.find(absl::AsciiStrToLower(words[0]));
  if (words.size() != 3 || role == kRoles.end() || !IsUtf8(words[1])) {
    return Invalid("a line is ROLE NAME TOKEN in UTF-8, and a role is read, tune or admin");
  }
  if (words[2].size() < kShortestToken || !std::ranges::all_of(words[2], absl::ascii_isgraph)) {
    return Invalid("a token needs ", kShortestToken, " or more visible ASCII characters");
  }
  const bool is_new =
      identities.try_emplace(Digest(words[2]), Identity{words[1], role->second}).second;
  return is_new ? absl::OkStatus() : Invalid("an earlier line has the same token");
}

}  // namespace

Identity LocalIdentity(std::optional<uid_t> user) {
  const bool owns = user == 0 || user == geteuid();
  return {.role = owns ? Role::kAdmin : Role::kTune, .is_local = true, .user = user};
}

std::string Identity::Who() const {
  if (!name.empty()) return Printable(name);
  return user ? absl::StrCat("user ", *user) : "an unnamed caller";
}

absl::Status Identity::Require(Role needed) const {
  if (role >= needed) return absl::OkStatus();
  if (is_local) {
    return absl::PermissionDeniedError(
        "only the daemon's own user and root may do this, unless the daemon has --tokens");
  }
  return absl::PermissionDeniedError(
      absl::StrCat("this needs the role ", kRoleNames.at(static_cast<size_t>(needed)),
                   ", and the token has ", kRoleNames.at(static_cast<size_t>(role))));
}

absl::Status Tokens::Load(const std::string& path) {
  ASSIGN_OR_RETURN(const std::string text, ReadSmallFile(path));
  const std::string plain =
      absl::StrReplaceAll(text, {{"\r\n", "\n"}, {"\r", "\n"}, {"\u00a0", " "}});
  std::map<std::string, Identity> identities;
  int number = 0;
  for (const absl::string_view line : absl::StrSplit(plain, '\n')) {
    ++number;
    if (const absl::Status status = AddToken(line, identities); !status.ok())
      return At(absl::StrCat(Printable(path), ":", number), status);
  }
  if (identities.empty()) return Invalid(Printable(path), ": the file has no token");
  const MutexLock lock(mutex_);
  identities_ = std::move(identities);
  return absl::OkStatus();
}

absl::StatusOr<Identity> Tokens::Identify(absl::string_view authorization) const {
  constexpr absl::string_view kScheme = "Bearer ";
  if (!absl::StartsWithIgnoreCase(authorization, kScheme))
    return absl::UnauthenticatedError("this daemon needs a bearer token");
  const std::string digest = Digest(authorization.substr(kScheme.size()));
  const MutexLock lock(mutex_);
  const auto found = identities_.find(digest);
  if (found == identities_.end()) return absl::UnauthenticatedError("the token is not known");
  return found->second;
}

}  // namespace autotune
