#include "client/cli/examples.h"

#include <map>

namespace autotune::cli {

std::vector<std::string> ExamplesOf(const std::string& command) {
  static const std::map<std::string, std::vector<std::string>> kExamples = {
      {"",
       {"tune matmul --m 32 --n 4096 --k 4096 --dtype bf16", "run -- python train.py",
        "show --help"}},
      {"doctor", {"doctor --report doctor.json"}},
      {"describe", {"describe gpu.txtpb", "describe --target a100 a100.txtpb"}},
      {"devices", {"devices"}},
      {"problems", {"problems train.log"}},
      {"candidates", {"candidates matmul --m 32 --n 4096 --k 4096"}},
      {"tune", {"tune layers.csv --dtype f16 --budget 10s", "tune model hf:gpt2 --tokens 128"}},
      {"lookup", {"lookup layers.csv --dtype f16 --heuristic --queue"}},
      {"advise", {"advise conv --n 32 --c 3 --k 64 --h 224 --w 224 --r 7 --s 7"}},
      {"run", {"run -- python train.py --epochs 3"}},
      {"stop", {"stop"}},
      {"xla", {"xla pull module.hlo --out cache/ --jax 0.12.1 --tune"}},
      {"xla pull", {"xla pull module.hlo --out cache/ --jax 0.12.1 --tune"}},
      {"xla push", {"xla push results.textproto --library cublaslt=13.1.0"}},
      {"xla config", {"xla config module.hlo"}},
      {"top", {"top --interval 5"}},
      {"stats", {"stats"}},
      {"jobs", {"jobs --limit 20"}},
      {"list",
       {"list --sort speedup --limit 10", "list --operation matmul --older-than 30d",
        "list reports --library triton"}},
      {"show", {"show conv1", "show 3fa9c2d1", "show matmul --m 32 --n 4096 --k 4096"}},
      {"diff", {"diff 9.10.2 9.19.0", "diff a100 h100"}},
      {"report", {"report gpt2 --html gains.html"}},
      {"rules", {"rules"}},
      {"pin", {"pin conv1 --why \"same bits as last week\""}},
      {"unpin", {"unpin conv1"}},
      {"deny",
       {"deny conv1 --why \"NaNs in run 4411\"",
        "deny --library cudnn --algorithm 23 --why \"it hangs\""}},
      {"undeny", {"undeny --library cudnn --algorithm 23"}},
      {"retune", {"retune --older-than 90d", "retune --library cudnn=9.10.2 --to 9.19.0 --wait"}},
      {"cancel", {"cancel 17 18", "cancel --background"}},
      {"prune", {"prune --library cudnn=9.10.2 --dry-run", "prune builds --older-than 30d"}},
      {"export", {"export answers.jsonl", "export --format tunableop --torch 2.16.0 results.csv"}},
      {"import", {"import answers.jsonl --keep-faster"}},
      {"share", {"share --server tuner.example.com:7717 --keep-faster"}},
      {"backup", {"backup answers-backup.db"}},
      {"check", {"check"}},
  };
  if (kExamples.contains(command)) return kExamples.at(command);
  // The rest are the forms of a command's input.
  static const std::map<std::string, std::string> kForms = {
      {"matmul", " --m 32 --n 4096 --k 4096 --trans-b --dtype bf16"},
      {"conv", " --n 32 --c 64 --k 64 --h 56 --w 56 --r 3 --s 3 --pad 1"},
      {"model", " hf:gpt2 --tokens 128"}};
  const bool needs_why = command.starts_with("pin ") || command.starts_with("deny ");
  return {command + kForms.at(command.substr(command.rfind(' ') + 1)) +
          (needs_why ? " --why testing" : "")};
}

}  // namespace autotune::cli
