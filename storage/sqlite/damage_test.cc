// Whatever happens to a store's file, no wrong answer comes out of it.
#include <spdlog/spdlog.h>

#include <filesystem>
#include <fstream>
#include <map>
#include <random>

#include "autotune/problem/algorithm.h"
#include "autotune/records/records.h"
#include "bench/made_up.h"
#include "storage/sqlite/maintenance.h"
#include "storage/sqlite/replies.h"
#include "storage/sqlite/store.h"
#include "tests/support/testing.h"

namespace autotune {
namespace {

constexpr int kResults = 24;
constexpr const char* kError = "error";

void Put(Store& store, v1::Record record) {
  std::vector<v1::Record> records = {std::move(record)};
  Must(store.Add(records));
}

// DAMAGE_SEEDS asks for a longer run.
int Seeds(int usual) {
  const char* asked = std::getenv("DAMAGE_SEEDS");
  return asked != nullptr ? std::stoi(asked) : usual;
}

ResultKey KeyNumber(int index) { return ResultKey::Of(MadeUpResult(index).result()); }

class Damage : public ::testing::Test {
 protected:
  // Results of two revisions, replies and a denial.
  Damage() {
    spdlog::set_level(spdlog::level::off);
    const auto store = Must(Store::Open(path));
    for (int i = 0; i < kResults; ++i) {
      const v1::Record first = MadeUpResult(i, 20, 2);
      v1::Record second = MadeUpResult(i, 10, 2);
      second.mutable_result()->set_replaces(first.result().id());
      second.mutable_result()->add_failures()->set_reason(std::string(i == 0 ? 9000 : 9, 'x'));
      Put(*store, first);
      Put(*store, second);
      keys.push_back(KeyNumber(i));
      std::vector<BuildReply> replies = {{absl::StrCat("build ", i)}};
      replies[0].answer.set_time_us(i + 1);
      Must(FreezeReplies(store->database(), replies, false));
    }
    Put(*store, Proto<v1::Record>(R"(rule { kind: DENY model: "m" algorithm { algo_id: 3 }
        library { name: "cudnn" version: "9.0.0" } who: "w" why: "y" at_unix_us: 1 })"));
    truth = Read(*store);
  }
  ~Damage() override { spdlog::set_level(spdlog::level::info); }

  // All that a caller can be told. A loss that the store knows of is an error.
  std::vector<std::string> Read(Store& store) const {
    std::vector<std::string> told;
    const auto missing = [&](const std::string& subject) {
      return store.WasLost(subject).value_or(true) ? kError : "a miss";
    };
    const auto freezes = [&](const std::string& subject) {
      std::vector<BuildReply> replies = {{subject}};
      return FreezeReplies(store.database(), replies, false).ok();
    };
    for (int i = 0; i < kResults; ++i) {
      auto current = store.Current(keys[i]);
      if (!store.Trustworthy().ok()) {
        told.emplace_back(kError);
      } else if (current.ok() && *current) {
        v1::Record record;
        *record.mutable_result() = std::move((*current)->result);
        Seal(record);
        told.push_back(record.checksum());
      } else {
        told.emplace_back(current.ok() ? missing(ResultSubject(keys[i])) : kError);
      }
      const std::string subject = absl::StrCat("build ", i);
      const auto reply = FirstReply(store.database(), subject);
      told.push_back(!reply.ok()        ? kError
                     : *reply           ? (*reply)->SerializeAsString()
                     : freezes(subject) ? "another reply"
                                        : kError);
    }
    told.emplace_back();
    for (const v1::Rule* rule : store.Rules()->InForce()) told.back() += rule->SerializeAsString();
    if (!store.Trustworthy().ok()) told.back() = kError;
    return told;
  }

  // Returns how many errors there are among the right answers.
  int ErrorsIn(Store& store) const {
    const std::vector<std::string> told = Read(store);
    int errors = 0;
    for (size_t i = 0; i < told.size(); ++i) {
      errors += told[i] == kError ? 1 : 0;
      EXPECT_TRUE(told[i] == kError || told[i] == truth[i]) << "question " << i << ": " << told[i];
    }
    return errors;
  }

  static bool FindsFaults(Store& store) {
    return !Must(CheckStore(store.database())).faults().empty();
  }

  TempFolder folder;
  std::string path = folder / "store.db";
  std::vector<ResultKey> keys;
  std::vector<std::string> truth;
};

TEST_F(Damage, AFlippedBitAnywhereGivesTheRightAnswerOrAnError) {
  const std::string sound = Contents(path);
  const int flips = Seeds(200);
  std::mt19937 random(1);
  std::map<std::string, int> outcomes;
  for (int flip = 0; flip < flips && !HasFailure(); ++flip) {
    // The pages take turns. Their headers hold the trees together, and their ends are full.
    const size_t place =
        std::array{random() % 24, 4095 - random() % 400, random() % 4096}.at(flip % 3);
    const size_t offset = flip / 3 * 4096 % sound.size() + place;
    std::string bytes = sound;
    bytes[offset] = static_cast<char>(bytes[offset] ^ (1 << random() % 8));
    SCOPED_TRACE(absl::StrCat("the byte at ", offset));
    const TempFolder scratch;
    std::ofstream(scratch / "store.db", std::ios::binary) << bytes;
    const auto store = Store::Open(scratch / "store.db");
    if (!store.ok()) {
      EXPECT_EQ(Contents(scratch / "store.db"), bytes);
      ++outcomes["refused"];
      continue;
    }
    const int errors = ErrorsIn(**store);
    const bool found = FindsFaults(**store);
    EXPECT_TRUE(found || errors == 0);
    if ((*store)->database().damaged()) Must((*store)->Repair());
    const int lost = ErrorsIn(**store);
    EXPECT_TRUE(lost == 0 || FindsFaults(**store));
    EXPECT_FALSE((*store)->database().damaged());
    ++outcomes[lost > 0 ? "lost some" : (*store)->database().repairs() > 0 ? "repaired" : "unseen"];
  }
  EXPECT_GT(outcomes["lost some"], flips / 20);
  EXPECT_GT(outcomes["repaired"], flips / 4);
  EXPECT_LT(outcomes["refused"] + outcomes["unseen"], flips / 5);
  RecordProperty("outcomes", ::testing::PrintToString(outcomes));
}

TEST_F(Damage, ALostResultIsNamedAndIsNoLossOnceItIsBack) {
  std::string bytes = Contents(path);
  bytes[bytes.find(std::string(100, 'x'))] = 'y';
  std::ofstream(path, std::ios::binary) << bytes;
  const auto store = Must(Store::Open(path));
  EXPECT_TRUE(FindsFaults(*store));
  Must(store->Repair());
  EXPECT_EQ(ErrorsIn(*store), 1);
  EXPECT_THAT(Must(CheckStore(store->database())).faults(),
              ElementsAre(HasSubstr(keys[0].problem)));
  EXPECT_TRUE(std::filesystem::exists(path + ".damaged"));
  Put(*store, MadeUpResult(0));
  EXPECT_FALSE(FindsFaults(*store));
}

TEST_F(Damage, TheRowsPastABadPageAreSavedAndAnUnknownLossIsTold) {
  std::string bytes = Contents(path);
  // The key is in the answers, in their index, and in both of its results.
  const std::string& key = keys[kResults / 2].problem;
  for (size_t at = bytes.find(key); at != std::string::npos; at = bytes.find(key))
    bytes.replace(at - at % 4096, 4096, 4096, '\xa5');
  std::ofstream(path, std::ios::binary) << bytes;
  const auto store = Must(Store::Open(path));
  EXPECT_TRUE(FindsFaults(*store));
  Must(store->Repair());
  EXPECT_THAT(Must(CheckStore(store->database())).faults(),
              Contains(HasSubstr("an unknown part of the table results")));
  EXPECT_TRUE(Fails(store->Trustworthy(), Code::kDataLoss, "prune losses"));
  Must(store->ForgetLosses());
  EXPECT_EQ(Read(*store).at(2 * kResults - 2), truth.at(2 * kResults - 2));
}

TEST_F(Damage, EveryRowOutlivesTheRootOfItsTreeAndADeletedOneStaysGone) {
  constexpr int kMore = 60;
  int64_t root = 0;
  {
    const auto store = Must(Store::Open(path));
    for (int i = kResults; i < kResults + kMore; ++i) Put(*store, MadeUpResult(i));
    Must(store->database().Write([&](sqlite::Connection& connection) {
      root = Must(connection.Integer("SELECT rootpage FROM sqlite_schema WHERE name = 'results'"));
      return connection.RunScript(
          absl::StrCat("PRAGMA secure_delete = OFF; DELETE FROM results WHERE answer > ", kResults,
                       "; DELETE FROM answers WHERE id > ", kResults,
                       "; UPDATE devices SET answers = ", kResults));
    }));
  }
  std::string bytes = Contents(path);
  std::ofstream(path, std::ios::binary) << bytes.replace((root - 1) * 4096, 4096, 4096, '\0');
  const auto store = Must(Store::Open(path));
  Must(store->Repair());
  EXPECT_EQ(ErrorsIn(*store), 0);
  const v1::CheckResponse checked = Must(CheckStore(store->database()));
  EXPECT_THAT(checked.faults(), IsEmpty());
  EXPECT_EQ(checked.records(), 3 * kResults + 1);
}

TEST_F(Damage, TwoPagesOfZerosGiveTheRightAnswerOrAnError) {
  const std::string sound = Contents(path);
  int with_errors = 0;
  for (int seed = 0; seed < Seeds(60) && !HasFailure(); ++seed) {
    SCOPED_TRACE(absl::StrCat("seed ", seed));
    std::mt19937 random(seed);
    std::string bytes = sound;
    for (int i = 0; i < 2; ++i)
      bytes.replace((1 + random() % (sound.size() / 4096 - 1)) * 4096, 4096, 4096, '\0');
    const TempFolder scratch;
    std::ofstream(scratch / "store.db", std::ios::binary) << bytes;
    const auto store = Must(Store::Open(scratch / "store.db"));
    ErrorsIn(*store);
    Must(store->Repair());
    with_errors += ErrorsIn(*store) > 0 ? 1 : 0;
  }
  EXPECT_GT(with_errors, Seeds(60) / 10);
}

TEST_F(Damage, AFlippedBitInTheLogGivesTheRightAnswerOrAnError) {
  const auto running = Must(Store::Open(path));
  for (int i = 0; i < 3; ++i) {
    v1::Record third = MadeUpResult(i, 5, 2);
    third.mutable_result()->set_replaces(Must(running->Current(keys[i]))->result.id());
    Put(*running, third);
  }
  truth = Read(*running);
  // What a daemon that is killed leaves behind.
  const auto leave = [&](const std::string& to, const std::string& log) {
    std::ofstream(to + "-wal", std::ios::binary) << log;
    for (const char* suffix : {"", "-shm"}) std::filesystem::copy_file(path + suffix, to + suffix);
  };
  const std::string log = Contents(path + "-wal");
  leave(folder / "whole.db", log);
  EXPECT_EQ(ErrorsIn(*Must(Store::Open(folder / "whole.db"))), 0);
  for (int seed = 0; seed < Seeds(30) && !HasFailure(); ++seed) {
    std::mt19937 random(seed);
    // The log's header, a frame's header, and anywhere.
    const size_t frame = 32 + random() % (log.size() / 4120) * 4120;
    const size_t offset =
        std::array<size_t, 3>{random() % 32, frame + random() % 24, random() % log.size()}.at(seed %
                                                                                              3);
    SCOPED_TRACE(absl::StrCat("the byte at ", offset));
    std::string bytes = log;
    bytes[offset] = static_cast<char>(bytes[offset] ^ (1 << random() % 8));
    const TempFolder scratch;
    leave(scratch / "store.db", bytes);
    Must(Store::Open(scratch / "store.db"));
    const auto store = Must(Store::Open(scratch / "store.db"));
    EXPECT_GT(ErrorsIn(*store), 0);
    EXPECT_TRUE(FindsFaults(*store));
    EXPECT_EQ(Contents(scratch / "store.db.damaged-log"), bytes);
  }
}

TEST_F(Damage, AnIdleStoreKeepsNothingInItsLog) {
  const auto store = Must(Store::Open(path));
  Put(*store, MadeUpResult(kResults));
  store->database().FoldLogIfIdle();
  EXPECT_GT(std::filesystem::file_size(path + "-wal"), 0);
  store->database().FoldLogIfIdle();
  EXPECT_EQ(std::filesystem::file_size(path + "-wal"), 0);
  Put(*store, MadeUpResult(kResults + 1));
  EXPECT_FALSE(FindsFaults(*store));
}

TEST_F(Damage, AStoreThatIsMovedAwayTakesAllThatWasAcknowledged) {
  const std::string moved = folder / "moved.db";
  auto store = Must(Store::Open(path));
  Put(*store, MadeUpResult(kResults));
  std::filesystem::rename(path, moved);
  store->database().Watch();
  store.reset();
  EXPECT_TRUE(Must(Must(Store::Open(moved))->Current(KeyNumber(kResults))));
}

TEST_F(Damage, ALostReplyIsNotReplacedByAnother) {
  Must(Must(Store::Open(path))->database().Write([](sqlite::Connection& connection) {
    return connection.Run("UPDATE build_replies SET answer = x'' WHERE subject = 'build 3'");
  }));
  const auto store = Must(Store::Open(path));
  EXPECT_EQ(ErrorsIn(*store), 1);
  Must(store->Repair());
  std::vector<BuildReply> replies = {{"build 3"}};
  EXPECT_TRUE(Fails(FreezeReplies(store->database(), replies, false), Code::kFailedPrecondition,
                    "new build id"));
  Must(FreezeReplies(store->database(), replies, /*shared=*/true));
  EXPECT_FALSE(FindsFaults(*store));
}

TEST_F(Damage, ABackupIsCheckedBeforeItReplacesTheStore) {
  const std::string backup = folder / "backup";
  std::ofstream(backup, std::ios::binary)
      << Must(BackUp(Must(Store::Open(path))->database())).rdbuf();
  const std::string sound = Contents(backup);
  Put(*Must(Store::Open(path)), MadeUpResult(kResults));

  std::string flipped = sound;
  flipped[flipped.find(std::string(100, 'x'))] = 'y';
  // SQLite finds nothing wrong with a long record whose last page is all zeros.
  std::string zeroed = sound;
  zeroed.replace(zeroed.rfind(std::string(100, 'x')) / 4096 * 4096, 4096, 4096, '\0');
  for (const std::string& bad : {flipped, zeroed, sound.substr(0, sound.size() - 100)}) {
    std::ofstream(backup, std::ios::binary) << bad;
    EXPECT_TRUE(Fails(RestoreStore(path, backup), Code::kDataLoss));
    EXPECT_TRUE(Must(Must(Store::Open(path))->Current(KeyNumber(kResults))));
  }
  std::ofstream(backup, std::ios::binary) << sound;
  const std::string aside = Must(RestoreStore(path, backup));
  const auto store = Must(Store::Open(path));
  EXPECT_EQ(ErrorsIn(*store), 0);
  EXPECT_EQ(store->database().repairs(), 0);
  EXPECT_FALSE(Must(store->Current(KeyNumber(kResults))));
  EXPECT_TRUE(Must(Must(Store::Open(aside))->Current(KeyNumber(kResults))));
}

TEST_F(Damage, AStoreThatIsTakenAwayAcknowledgesNothingMore) {
  namespace fs = std::filesystem;
  const std::string other = folder / "other.db";
  const std::map<std::string, std::function<void()>> events = {
      {"store.db was removed", [&] { fs::remove(path); }},
      {"store.db-wal was removed", [&] { fs::remove(path + "-wal"); }},
      {"was replaced", [&] { fs::rename(other, path); }},
      {"was overwritten",
       [&] { fs::copy_file(other, path, fs::copy_options::overwrite_existing); }}};
  const std::string sound = Contents(path);
  for (const auto& [cause, happen] : events) {
    Must(Store::Open(other));
    std::ofstream(path, std::ios::binary) << sound;
    auto store = Must(Store::Open(path));
    Put(*store, MadeUpResult(kResults));
    happen();
    std::vector<v1::Record> records = {MadeUpResult(kResults + 1)};
    EXPECT_TRUE(Fails(store->Add(records), Code::kFailedPrecondition, cause));
    EXPECT_TRUE(Fails(Store::Open(path), Code::kFailedPrecondition, "another daemon"));
    store.reset();
    // What is at the path now is whole, and has nothing of a log that is not its own.
    store = Must(Store::Open(path));
    EXPECT_FALSE(FindsFaults(*store)) << cause;
    EXPECT_EQ(Must(store->Current(KeyNumber(kResults))).has_value(),
              cause == "store.db-wal was removed");
  }
}

}  // namespace
}  // namespace autotune
