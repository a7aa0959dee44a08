autotune_library(autotune_records SOURCES jobs.cc records.cc revision.cc DEPS autotune_answer)

autotune_test(records_test SOURCES records_test.cc revision_test.cc DEPS autotune_records)
