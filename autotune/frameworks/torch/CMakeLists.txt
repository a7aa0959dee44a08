autotune_library(autotune_torch SOURCES offers.cc trials.cc tunableop.cc DEPS autotune_answer autotune_search PkgConfig::re2)

autotune_test(torch_test SOURCES trials_test.cc tunableop_test.cc DEPS autotune_torch)
