autotune_library(autotune_migrations SOURCES migrations.cc DEPS autotune_records)
target_link_libraries(autotune_migrations PRIVATE autotune_xla_adapter)

autotune_library(autotune_storage
  SOURCES committer.cc postgres/cluster_jobs.cc postgres/cluster_link.cc postgres/cluster_records.cc
          postgres/cluster_registry.cc postgres/cluster_schema.cc postgres/cluster_uses.cc postgres/postgres.cc
          postgres/skipped_rows.cc
          sqlite/checked_pages.cc sqlite/database.cc sqlite/log_damage.cc sqlite/loose_rows.cc
          sqlite/maintenance.cc sqlite/neighbours.cc
          sqlite/queries.cc sqlite/queued_jobs.cc sqlite/replies.cc sqlite/salvage.cc sqlite/schema.cc
          sqlite/sqlite.cc sqlite/store.cc sqlite/store_file.cc sqlite/tables.cc sqlite/use_counts.cc
  DEPS autotune_migrations PkgConfig::libpq SQLite::SQLite3 spdlog::spdlog ${FARMHASH_LIBRARY})

autotune_test(storage_test
  SOURCES committer_test.cc sqlite/damage_test.cc sqlite/power_cut_test.cc sqlite/store_test.cc
  DEPS autotune_made_up autotune_storage)
