autotune_library(autotune_search
  SOURCES choose.cc confirm.cc field.cc pace.cc race.cc recording.cc screen.cc search.cc
          settle.cc statistics.cc
  DEPS autotune_problem)

autotune_test(search_test
  SOURCES choose_test.cc search_test.cc statistics_test.cc
  DEPS autotune_search autotune_simulation)
