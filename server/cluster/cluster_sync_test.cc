#include "server/cluster/cluster_sync.h"

#include <random>

#include "autotune/records/records.h"
#include "bench/made_up.h"
#include "server/admin/overview.h"
#include "storage/postgres/cluster_records.h"
#include "tests/support/database.h"
#include "tests/support/rig.h"

namespace autotune {
namespace {

struct Member : Rig {
  explicit Member(const std::string& name, Command worker = {})
      : Rig(std::move(worker), TestDatabase(), name) {}

  void Join() {
    Must(sync.Start());
    StartDevices(cluster_queue);
  }

  std::optional<v1::TuningResult> Current(const v1::Record& record) {
    const auto current = Must(store->Current(ResultKey::Of(record.result())));
    return current ? std::optional(current->result) : std::nullopt;
  }

  Overview overview{*store, link, fleet, scheduler, cluster_queue, monitor};
  ClusterSync sync{link,      *store,        fleet,
                   scheduler, cluster_queue, [&] { return overview.OwnStats(); }};
};

class SyncWithPostgreSQL : public ::testing::Test {
 protected:
  void SetUp() override {
    if (TestDatabase().empty()) GTEST_SKIP() << kNoDatabase;
    connection = EnterEmptyCluster();
  }

  std::unique_ptr<postgres::Connection> connection;
};

TEST_F(SyncWithPostgreSQL, MoreRecordsThanOneBatchGoUpAndComeDown) {
  constexpr int kCount = 2100;
  Member old("old");
  std::vector<v1::Record> records(kCount);
  for (int i = 0; i < kCount; ++i) records[i] = MadeUpResult(i);
  Must(old.committer.Commit(records));
  EXPECT_EQ(old.overview.OwnStats().provisional(), kCount);
  old.Join();
  ASSERT_TRUE(Eventually([&] { return old.overview.OwnStats().provisional() == 0; }));
  Member fresh("fresh");
  fresh.Join();
  EXPECT_TRUE(Eventually([&] { return fresh.overview.OwnStats().answers() == kCount; }));
}

TEST_F(SyncWithPostgreSQL, AResultFromAnOutageYieldsToTheOneThatCameFirst) {
  Member early("early");
  Member late("late");
  early.Join();
  const v1::Record first = Must(early.committer.Commit(MadeUpResult(0)));
  EXPECT_TRUE(Must(late.committer.Commit(MadeUpResult(0))).result().provisional());
  late.Join();
  EXPECT_TRUE(Eventually([&] { return Must(late.Current(first)).id() == first.result().id(); }));
}

TEST_F(SyncWithPostgreSQL, ItConnectsAgainAndCopiesWhatItMissed) {
  Member reader("reader");
  reader.Join();
  Must(
      connection->Run({{"SELECT pg_terminate_backend(pid, 5000)::int::bigint FROM pg_stat_activity "
                        "WHERE datname = current_database() AND pid != pg_backend_pid()"}}));
  Member writer("writer");
  writer.Join();
  const v1::Record record = Must(writer.committer.Commit(MadeUpResult(0)));
  EXPECT_TRUE(Eventually([&] { return reader.Current(record) && reader.link.up(); }));
}

TEST_F(SyncWithPostgreSQL, ACallerIsAnsweredByAnotherDaemonsDevice) {
  Member tuner("tuner", {"faulty_worker", "fine"});
  Member front("front");
  tuner.Join();
  front.Join();
  const v1::Answer answer = front.TuneOne("problems { row_major_matmul { m: 8 n: 8 k: 8 } }");
  EXPECT_EQ(answer.source(), v1::SOURCE_MEASURED) << answer.error();
  EXPECT_EQ(tuner.monitor.Counts().tunings(), 1);
}

// A daemon that leaves its cluster and comes back, with the same store.
struct Traveller : Rig {
  explicit Traveller(const std::string& name) : Rig({}, TestDatabase(), name) {}

  void Join() {
    Must(sync.emplace(link, *store, fleet, scheduler, cluster_queue,
                      [&] { return overview.OwnStats(); })
             .Start());
  }
  void Leave() {
    sync.reset();
    link.SetUp(false);
  }

  std::optional<v1::TuningResult> Current(int problem) {
    const auto current = Must(store->Current(ResultKey::Of(MadeUpResult(problem).result())));
    return current ? std::optional(current->result) : std::nullopt;
  }

  Overview overview{*store, link, fleet, scheduler, cluster_queue, monitor};
  std::optional<ClusterSync> sync;
};

// Three daemons tune, prune, leave and join at random. Time passes by one second a step.
class History {
 public:
  explicit History(int seed) : random_(seed) {}

  void Step() {
    ++now_s_;
    Traveller& member = members_.at(random_() % members_.size());
    const auto problem = static_cast<int>(random_() % kProblems);
    const uint32_t action = random_() % 8;
    absl::StrAppend(&told_, now_s_ - kStartS, ": ", member.link.daemon());
    if (action < 4) {
      Tune(member, problem);
    } else if (action < 6) {
      Prune(member, problem);
    } else {
      absl::StrAppend(&told_, member.sync ? " leaves" : " joins");
      member.sync ? member.Leave() : member.Join();
    }
    told_ += "\n";
    Settle();
  }

  // What was tuned after a pruning stays, and what was tuned before it goes.
  void End() {
    for (Traveller& member : members_) {
      if (!member.sync) member.Join();
    }
    Settle();
    for (int problem = 0; problem < kProblems; ++problem) {
      const std::optional<v1::TuningResult> standing = members_[0].Current(problem);
      EXPECT_EQ(standing.has_value(), tuned_s_.at(problem) > pruned_s_.at(problem))
          << problem << "\n"
          << told_;
      EXPECT_TRUE(!standing || standing->tuned_at_unix_s() > pruned_s_.at(problem))
          << problem << "\n"
          << told_;
    }
  }

 private:
  static constexpr int kProblems = 2;
  static constexpr int64_t kStartS = 1'700'000'000;

  // It is a retuning if the daemon has an answer.
  void Tune(Traveller& member, int problem) {
    v1::Record record = MadeUpResult(problem);
    v1::TuningResult& result = *record.mutable_result();
    if (const auto standing = Must(member.committer.Standing(ResultKey::Of(result)))) {
      result.set_replaces(standing->id());
      result.set_revision(standing->revision() + 1);
    }
    result.set_tuned_at_unix_s(tuned_s_.at(problem) = now_s_);
    const v1::TuningResult acknowledged = Must(member.committer.Commit(record)).result();
    EXPECT_EQ(acknowledged.id(), result.id()) << told_;
    EXPECT_EQ(member.Current(problem).value_or(v1::TuningResult()).id(), result.id()) << told_;
    absl::StrAppend(&told_, " tunes ", problem, " as revision ", acknowledged.revision());
  }

  void Prune(Traveller& member, int problem) {
    const std::optional<v1::TuningResult> current = member.Current(problem);
    if (!current) return;
    std::vector<v1::Record> records = {PruningOf(*current, now_s_)};
    EXPECT_EQ(member.committer.CommitEverywhere(records).ok(), member.sync.has_value());
    if (!member.sync) return;
    pruned_s_.at(problem) = now_s_;
    absl::StrAppend(&told_, " prunes ", problem, " through revision ", current->revision());
  }

  // Waits until the daemons that are in the cluster agree.
  void Settle() {
    EXPECT_TRUE(Eventually([&] {
      std::set<std::string> states;
      for (Traveller& member : members_) {
        if (!member.sync) continue;
        if (member.overview.OwnStats().provisional() > 0) return false;
        std::string state;
        for (int problem = 0; problem < kProblems; ++problem) {
          const ResultKey key = ResultKey::Of(MadeUpResult(problem).result());
          const auto shared =
              Must(member.link.With([&](auto& to) { return cluster::Fetch(to, key); }));
          const std::string own = member.Current(problem).value_or(v1::TuningResult()).id();
          if (own != (shared.empty() ? "" : shared.back().result().id())) return false;
          state += own + " ";
        }
        states.insert(state);
      }
      return states.size() <= 1;
    })) << told_;
  }

  std::mt19937 random_;
  std::array<Traveller, 3> members_ = {Traveller("a"), Traveller("b"), Traveller("c")};
  int64_t now_s_ = kStartS;
  std::array<int64_t, kProblems> tuned_s_{}, pruned_s_{};
  std::string told_;
};

// DAMAGE_SEEDS asks for a longer run.
TEST_F(SyncWithPostgreSQL, EveryHistoryEndsTheSameOnEveryDaemon) {
  const char* asked = std::getenv("DAMAGE_SEEDS");
  for (int seed = 0; seed < (asked != nullptr ? std::stoi(asked) : 8) && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    connection = EnterEmptyCluster();
    History history(seed);
    for (int step = 0; step < 24; ++step) history.Step();
    history.End();
  }
}

}  // namespace
}  // namespace autotune
