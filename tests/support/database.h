// For the tests that need PostgreSQL. test_cluster.py runs them with a database.
#ifndef AUTOTUNE_TESTS_SUPPORT_DATABASE_H_
#define AUTOTUNE_TESTS_SUPPORT_DATABASE_H_

#include <cstdlib>

#include "storage/postgres/cluster_link.h"
#include "storage/postgres/cluster_schema.h"
#include "storage/sqlite/store.h"
#include "tests/support/testing.h"

namespace autotune {

inline constexpr const char* kNoDatabase = "AUTOTUNE_TEST_POSTGRES names no database";

inline std::string TestDatabase() {
  return std::string(absl::NullSafeStringView(std::getenv("AUTOTUNE_TEST_POSTGRES")));
}

inline std::unique_ptr<postgres::Connection> EnterEmptyCluster() {
  std::unique_ptr<postgres::Connection> connection =
      Must(postgres::Connection::Open(TestDatabase()));
  Must(cluster::Enter(*connection, "", 0));
  Must(
      connection->Run({{"TRUNCATE autotuned_jobs, autotuned_records, autotuned_build_replies, "
                        "autotuned_daemons, autotuned_devices, autotuned_stores, "
                        "autotuned_damaged, autotuned_uses"}}));
  return connection;
}

// A store alone, or with an empty cluster.
class WithAndWithoutCluster : public ::testing::TestWithParam<bool> {
 public:
  static std::string Name(const ::testing::TestParamInfo<bool>& test) {
    return test.param ? "PostgreSQL" : "Local";
  }

 protected:
  void SetUp() override {
    if (!GetParam()) return;
    if (!link.configured()) GTEST_SKIP() << kNoDatabase;
    connection = EnterEmptyCluster();
    link.SetUp(true);
  }

  TempFolder folder;
  ClusterLink link{GetParam() ? TestDatabase() : "", "daemon", absl::Seconds(60)};
  std::unique_ptr<Store> store = Must(Store::Open(folder / "store.db", GetParam()));
  std::unique_ptr<postgres::Connection> connection;
};

}  // namespace autotune

#endif  // AUTOTUNE_TESTS_SUPPORT_DATABASE_H_
