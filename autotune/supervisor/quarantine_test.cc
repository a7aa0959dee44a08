#include "autotune/supervisor/quarantine.h"

#include "tests/support/testing.h"

namespace autotune {
namespace {

// Knob 1 stands for a tile, and knob 2 for a split count.
v1::AlgorithmProto Config(int64_t id, int64_t tile, int64_t splits = 1) {
  return MakeAlgorithm(id, {{1, tile}, {2, splits}}, 0);
}

void FaultThrice(Quarantine& quarantine, int64_t id, int64_t splits, bool lasting = true) {
  for (const int tile : {1, 2, 3}) {
    EXPECT_FALSE(quarantine.Objection(Config(id, tile, splits)));
    quarantine.NoteFault(Config(id, tile, splits), lasting);
  }
}

TEST(Quarantine, AnIdThatOnlyFaultsIsDroppedAndRemembered) {
  Quarantine quarantine;
  FaultThrice(quarantine, 21, 1);
  quarantine.BeginSearch();
  EXPECT_THAT(quarantine.Objection(Config(21, 9, 4)).value_or(""), HasSubstr("family 21 "));
  EXPECT_FALSE(quarantine.Objection(Config(66, 1)));
}

TEST(Quarantine, OfAnIdThatRunsOnlyTheKnobThatFaultsIsDropped) {
  Quarantine quarantine;
  for (const int tile : {1, 2, 3}) quarantine.NoteSuccess(Config(66, tile));
  for (const int splits : {-1, -2, 32, 64}) FaultThrice(quarantine, 66, splits);
  EXPECT_THAT(quarantine.Objection(Config(66, 9, -1)).value_or(""), HasSubstr("family 66:2=-1 "));
  EXPECT_FALSE(quarantine.Objection(Config(66, 2, 4)));
}

TEST(Quarantine, WhatRanForAnotherProblemOrWasOnlySlowIsNotRemembered) {
  Quarantine quarantine;
  quarantine.NoteSuccess(Config(66, 1));
  quarantine.BeginSearch();
  FaultThrice(quarantine, 66, 1);
  FaultThrice(quarantine, 0, 1, /*lasting=*/false);
  for (const int id : {0, 66}) EXPECT_TRUE(quarantine.Objection(Config(id, 9)));
  quarantine.BeginSearch();
  for (const int id : {0, 66}) EXPECT_FALSE(quarantine.Objection(Config(id, 9)));
}

TEST(Quarantine, AMemberThatRunsFreesItsFamily) {
  Quarantine quarantine;
  FaultThrice(quarantine, 21, 1);
  quarantine.BeginSearch();
  quarantine.NoteSuccess(Config(21, 5));
  EXPECT_FALSE(quarantine.Objection(Config(21, 9)));
}

TEST(Quarantine, FaultsWithNothingInCommonEndAnIdForOneSearch) {
  Quarantine quarantine;
  quarantine.NoteSuccess(Config(66, 0));
  for (int tile = 1; tile <= 12; ++tile) {
    EXPECT_FALSE(quarantine.Objection(Config(66, 99)));
    quarantine.NoteFault(Config(66, tile), true);
  }
  EXPECT_TRUE(quarantine.Objection(Config(66, 99)));
  quarantine.BeginSearch();
  EXPECT_FALSE(quarantine.Objection(Config(66, 99)));
}

}  // namespace
}  // namespace autotune
