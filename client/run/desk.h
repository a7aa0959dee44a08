// Answers the processes of a run, from the daemon.

#ifndef CLIENT_RUN_DESK_H_
#define CLIENT_RUN_DESK_H_

#include <sys/types.h>

#include <functional>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "autotune/v1/service.pb.h"
#include "client/run/daemon_link.h"
#include "client/run/xla_relay.h"

namespace autotune::run {

// One library version on one device model, as a process of the run has it.
struct Scope {
  v1::ListOffersRequest request;
  v1::OfferList list;
  // Where that process found the library.
  std::string library_folder;
};

// Equal requests get equal replies, so the ranks of one run agree even without a build id.
//
// A request is JSON. The cuDNN library sends {"cudnn", "device"}, and gets what calls.h describes,
// or nothing. The Python hook sends {"torch", "cublaslt", "device", "workspace", "reduced"}, and
// gets {"scope", "file", "entries", "reduced"}, or nothing. It also sends {"note"}, for the user,
// and what XlaRelay takes.
class Desk {
 public:
  // `terms` has what the user asked for. Results files go into `folder`.
  Desk(DaemonLink& daemon, XlaRelay& xla, v1::ListOffersRequest terms, std::string folder,
       std::function<void(const std::string&)> say)
      : daemon_(daemon),
        xla_(xla),
        terms_(std::move(terms)),
        folder_(std::move(folder)),
        say_(std::move(say)) {}

  std::string Reply(const std::string& request, pid_t from);

  // By their numbers.
  const std::vector<Scope>& scopes() const { return scopes_; }

 private:
  absl::StatusOr<std::string> Answer(const std::string& text, pid_t from);
  absl::StatusOr<std::string> ReplyFor(const v1::ListOffersRequest& request, pid_t from);
  void SayOnce(const std::string& note);

  DaemonLink& daemon_;
  XlaRelay& xla_;
  const v1::ListOffersRequest terms_;
  const std::string folder_;
  const std::function<void(const std::string&)> say_;
  std::vector<Scope> scopes_;
  std::map<std::string, absl::StatusOr<std::string>> replies_;
  std::set<std::string> said_;
};

}  // namespace autotune::run

#endif  // CLIENT_RUN_DESK_H_
