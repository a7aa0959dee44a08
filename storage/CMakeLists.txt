autotune_library(autotune_storage
  SOURCES cluster_jobs.cc cluster_link.cc cluster_records.cc cluster_registry.cc cluster_schema.cc
          database.cc ledger.cc maintenance.cc postgres.cc queries.cc queued_jobs.cc replies.cc schema.cc sqlite.cc
          store.cc tables.cc
  DEPS autotune_answer PkgConfig::libpq SQLite::SQLite3)

autotune_test(storage_test SOURCES power_cut_test.cc store_test.cc DEPS autotune_made_up autotune_storage)
