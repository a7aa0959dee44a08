autotune_library(autotune_storage
  SOURCES schema.cc sqlite.cc store.cc
  DEPS autotune_problem SQLite::SQLite3)

autotune_test(storage_test SOURCES store_test.cc DEPS autotune_storage)
