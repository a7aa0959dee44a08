#include "storage/store.h"

#include <fstream>

#include "storage/schema.h"
#include "tests/support/testing.h"

namespace autotune {
namespace {

v1::TuningResult ResultOf(double time_us) {
  auto result = Proto<v1::TuningResult>(R"(
    problem { key: "'; DROP TABLE results; --" } device { name: "H100" compute_capability: 90 }
    library { name: "cudnn" version: "9.19.0" } failures { reason: "it hung" })");
  result.add_kept()->set_time_us(time_us);
  return result;
}

class StoreTest : public ::testing::Test {
 protected:
  void RunSql(const std::string& sql) const {
    std::ofstream(path, std::ios::app).close();
    const auto connection = Must(sqlite::Connection::Open(path));
    connection->SetCheckpointOnClose(true);
    Must(connection->RunScript(sql));
  }

  void ExpectRefusedUntouched(Code code, const std::string& cause) const {
    const std::string before = Contents(path);
    EXPECT_TRUE(Fails(Store::Open(path), code, cause));
    EXPECT_TRUE(Fails(Store::Open(path), code, path));
    EXPECT_EQ(Contents(path), before);
  }

  TempFolder folder;
  std::string path = folder / "store.db";
  ResultKey key = ResultKey::Of(ResultOf(0));
};

TEST_F(StoreTest, TheLatestRevisionSurvivesReopening) {
  {
    const auto store = Must(Store::Open(path));
    EXPECT_FALSE(Must(store->Latest(key)));
    EXPECT_EQ(Must(store->Append(ResultOf(20))).revision(), 1);
    EXPECT_EQ(Must(store->Append(ResultOf(10))).revision(), 2);
  }
  const auto store = Must(Store::Open(path));
  const v1::TuningResult latest = Must(Must(store->Latest(key, Store::Failures::kInclude)));
  EXPECT_EQ(latest.kept(0).time_us(), 10);
  EXPECT_EQ(latest.failures(0).reason(), "it hung");
  ASSERT_EQ(store->Devices().size(), 1);
  EXPECT_EQ(store->Devices()[0].libraries(0).version(), "9.19.0");
}

TEST_F(StoreTest, NoAnswerCrossesABoundary) {
  const auto store = Must(Store::Open(path));
  Must(store->Append(ResultOf(10)));
  for (std::string ResultKey::* part :
       {&ResultKey::problem, &ResultKey::model, &ResultKey::library, &ResultKey::version}) {
    ResultKey other = key;
    other.*part += "1";
    EXPECT_FALSE(Must(store->Latest(other)));
  }
  key.cache_state = v1::CACHE_WARM;
  EXPECT_FALSE(Must(store->Latest(key)));
}

TEST_F(StoreTest, ABuildsFirstReplyWins) {
  const auto store = Must(Store::Open(path));
  auto first = Proto<v1::Answer>("source: SOURCE_MISSING");
  auto second = Proto<v1::Answer>("source: SOURCE_STORED");
  Must(store->Freeze("build", {}, {{key, &first}, {key, &second}}));
  EXPECT_EQ(second.source(), v1::SOURCE_MISSING);
  EXPECT_TRUE(Must(store->FirstReply("build", {}, key)));
  EXPECT_FALSE(Must(store->FirstReply("other", {}, key)));
  EXPECT_FALSE(
      Must(store->FirstReply("build", Proto<v1::Constraints>("max_workspace_bytes: 0"), key)));
}

TEST_F(StoreTest, ADamagedRowIsAnErrorAndNoMiss) {
  Must(Must(Store::Open(path))->Append(ResultOf(10)));
  RunSql("UPDATE results SET result = x'ffff'");
  EXPECT_TRUE(Fails(Must(Store::Open(path))->Latest(key), Code::kDataLoss, "damaged"));
}

TEST_F(StoreTest, HasOneOwner) {
  const auto store = Must(Store::Open(path));
  EXPECT_TRUE(Fails(Store::Open(path), Code::kFailedPrecondition, "another daemon"));
}

TEST_F(StoreTest, RefusesAnotherProgramsDatabase) {
  RunSql("CREATE TABLE bookmarks (url)");
  ExpectRefusedUntouched(Code::kFailedPrecondition, "another program's");
}

TEST_F(StoreTest, RefusesANewerFormat) {
  Must(Store::Open(path));
  RunSql("PRAGMA user_version = 99");
  ExpectRefusedUntouched(Code::kFailedPrecondition, "newer");
}

TEST_F(StoreTest, RefusesWhatIsNoDatabase) {
  std::ofstream(path) << "name,m,n,k\n";
  ExpectRefusedUntouched(Code::kDataLoss, "not a database");
}

TEST_F(StoreTest, AMigrationIsWholeOrNothing) {
  Must(Must(Store::Open(path))->Append(ResultOf(10)));
  const auto connection = Must(sqlite::Connection::Open(path));
  std::vector<const char*> scripts(Migrations().begin(), Migrations().end());
  scripts.push_back("DELETE FROM results; this is no SQL");
  EXPECT_FALSE(Migrate(*connection, scripts).ok());
  EXPECT_EQ(Must(connection->Integer("PRAGMA user_version")), Migrations().size());
  scripts.back() = "ALTER TABLE results ADD COLUMN extra INTEGER DEFAULT 7";
  Must(Migrate(*connection, scripts));
  EXPECT_EQ(Must(connection->Integer("PRAGMA user_version")), scripts.size());
  EXPECT_EQ(Must(connection->Integer("SELECT extra FROM results")), 7);
}

}  // namespace
}  // namespace autotune
