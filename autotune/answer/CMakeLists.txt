autotune_library(autotune_answer
  SOURCES answers.cc campaign.cc campaign_budget.cc campaign_together.cc catalog.cc choose.cc hints.cc
          jobs.cc offers.cc records.cc revision.cc rules.cc tunableop_offers.cc
  DEPS autotune_search autotune_torch autotune_xla)

autotune_test(answer_test
  SOURCES answers_test.cc campaign_test.cc catalog_test.cc choose_test.cc offers_test.cc
          revision_test.cc
  DEPS autotune_answer)
