// Reads the problems of a model, and tells the daemon about the model.

#ifndef CLIENT_CLI_MODELS_H_
#define CLIENT_CLI_MODELS_H_

#include <map>
#include <string>

#include "autotune/v1/model.pb.h"
#include "client/cli/options.h"

namespace autotune::cli {

// Passes the inputs of `model SOURCE` to the sink, each with the model's name.
absl::Status ReadModel(const Options& options, const InputSink& sink);

// Gathers the inputs that name a model.
class Models {
 public:
  absl::Status Add(const Input& input);
  absl::Status Put(Connection& connection) const;

 private:
  std::map<std::string, v1::Model> models_;
  // The key is the model and the problem's key, since a log repeats its calls.
  std::map<std::pair<std::string, std::string>, v1::Problem*> calls_;
};

}  // namespace autotune::cli

#endif  // CLIENT_CLI_MODELS_H_
