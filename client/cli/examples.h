#ifndef CLIENT_CLI_EXAMPLES_H_
#define CLIENT_CLI_EXAMPLES_H_

#include <string>
#include <vector>

namespace autotune::cli {

// Returns the examples for the help of a command such as "xla pull", without the program's name.
// The command "" stands for the program itself.
std::vector<std::string> ExamplesOf(const std::string& command);

}  // namespace autotune::cli

#endif  // CLIENT_CLI_EXAMPLES_H_
