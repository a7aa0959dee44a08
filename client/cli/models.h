// Models as inputs: where their problems come from, and how the daemon learns of them.

#ifndef CLIENT_CLI_MODELS_H_
#define CLIENT_CLI_MODELS_H_

#include <map>
#include <string>

#include "autotune/v1/model.pb.h"
#include "client/cli/options.h"

namespace autotune::cli {

// The inputs of `model SOURCE`, each with the model's name.
absl::Status ReadModel(const Options& options, const InputSink& sink);

// Gathers the inputs that name a model.
class Models {
 public:
  absl::Status Add(const Input& input);
  absl::Status Put(Connection& connection) const;

 private:
  std::map<std::string, v1::Model> models_;
  // By the model and the key. A log repeats its calls.
  std::map<std::pair<std::string, std::string>, v1::Problem*> calls_;
};

}  // namespace autotune::cli

#endif  // CLIENT_CLI_MODELS_H_
