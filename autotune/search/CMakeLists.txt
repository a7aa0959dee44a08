autotune_library(autotune_search
  SOURCES confirm.cc candidate_set.cc gaussian_process.cc async_ranker.cc knob_table.cc drift_tracker.cc plain_call.cc profiler.cc race.cc
          ranker.cc recording.cc screen.cc search.cc settle.cc sustain.cc candidate_queue.cc
  DEPS autotune_problem)
target_link_libraries(autotune_search PRIVATE $<BUILD_INTERFACE:Eigen3::Eigen>)

autotune_test(search_test
  SOURCES async_ranker_test.cc search_test.cc
  DEPS autotune_simulation)
