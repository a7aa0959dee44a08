autotune_library(autotune_search
  SOURCES confirm.cc field.cc gaussian_process.cc guide.cc knob_table.cc pace.cc plain_call.cc profiler.cc race.cc
          ranker.cc recording.cc screen.cc search.cc settle.cc sustain.cc untried.cc
  DEPS autotune_problem)
target_link_libraries(autotune_search PRIVATE $<BUILD_INTERFACE:Eigen3::Eigen>)

autotune_test(search_test
  SOURCES guide_test.cc search_test.cc
  DEPS autotune_simulation)
