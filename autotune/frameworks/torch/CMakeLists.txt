# TunableOp's keys and files, which the command line reads and writes too.
autotune_library(autotune_torch SOURCES tunableop.cc DEPS autotune_problem PkgConfig::re2)

# The part that runs in the daemon.
autotune_library(autotune_torch_adapter
  SOURCES offers.cc trials.cc
  DEPS autotune_answer autotune_search autotune_torch)

autotune_test(torch_test SOURCES offers_test.cc trials_test.cc tunableop_test.cc DEPS autotune_torch_adapter)
