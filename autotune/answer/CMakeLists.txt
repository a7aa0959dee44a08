autotune_library(autotune_answer
  SOURCES answers.cc catalog.cc choose.cc offers.cc rules.cc
  DEPS autotune_problem)

autotune_test(answer_test
  SOURCES answers_test.cc catalog_test.cc choose_test.cc offers_test.cc
  DEPS autotune_answer)
