// What was acknowledged survives a power cut, which loses the writes that were not synced.
#include <sqlite3.h>

#include <filesystem>
#include <fstream>
#include <map>
#include <set>

#include "bench/made_up.h"
#include "storage/sqlite/replies.h"
#include "storage/sqlite/store.h"
#include "tests/support/testing.h"

namespace autotune {
namespace {

// While it exists it is SQLite's file system. It passes every call on, and notes after each change
// what the disk would hold if the power went then.
class Disk {
 public:
  using Files = std::map<std::string, std::string>;
  struct Cut {
    Files files;
    int acknowledged;

    auto operator<=>(const Cut&) const = default;
  };

  // A disk that is not honest says that it has synced, and has not.
  explicit Disk(bool honest) : honest_(honest) {
    the_disk = this;
    vfs_.zName = "power-cut";
    vfs_.xOpen = Open;
    vfs_.xDelete = Delete;
    sqlite3_vfs_register(&vfs_, 1);
  }
  Disk(const Disk&) = delete;
  Disk& operator=(const Disk&) = delete;
  ~Disk() {
    sqlite3_vfs_unregister(&vfs_);
    sqlite3_vfs_register(real_, 1);
  }

  void Acknowledge() {
    ++acknowledged_;
    NoteCut();
  }
  const std::set<Cut>& cuts() const { return cuts_; }

 private:
  struct File {
    std::string name;
    const sqlite3_io_methods* real;
    sqlite3_io_methods methods;
  };
  struct Unsynced {
    size_t offset;
    std::string bytes;
  };

  static void Apply(const Unsynced& write, std::string& content) {
    content.resize(std::max(content.size(), write.offset + write.bytes.size()));
    content.replace(write.offset, write.bytes.size(), write.bytes);
  }

  // Twice: with none of the unsynced writes, and with every second one, as a disk may reorder them.
  void NoteCut() {
    Cut cut{synced_, acknowledged_};
    cuts_.insert(cut);
    for (const auto& [name, writes] : unsynced_) {
      for (size_t i = 1; i < writes.size(); i += 2) Apply(writes[i], cut.files[name]);
    }
    cuts_.insert(cut);
  }

  static int Open(sqlite3_vfs* /*vfs*/, const char* path, sqlite3_file* file, int flags, int* out) {
    const int code = the_disk->real_->xOpen(the_disk->real_, path, file, flags, out);
    if (code != SQLITE_OK || path == nullptr) return code;
    File& ours = the_disk->open_[file] = {path, file->pMethods, *file->pMethods};
    ours.methods.xWrite = Write;
    ours.methods.xSync = Sync;
    file->pMethods = &ours.methods;
    return code;
  }

  static int Write(sqlite3_file* file, const void* data, int size, sqlite3_int64 offset) {
    const File& ours = the_disk->open_.at(file);
    the_disk->unsynced_[ours.name].push_back(
        {static_cast<size_t>(offset), std::string(static_cast<const char*>(data), size)});
    the_disk->NoteCut();
    return ours.real->xWrite(file, data, size, offset);
  }

  static int Sync(sqlite3_file* file, int /*flags*/) {
    if (!the_disk->honest_) return SQLITE_OK;
    const std::string& name = the_disk->open_.at(file).name;
    sqlite3_int64 size = 0;
    file->pMethods->xFileSize(file, &size);
    std::string& content = the_disk->synced_[name];
    for (const Unsynced& write : std::exchange(the_disk->unsynced_[name], {}))
      Apply(write, content);
    content.resize(size);
    the_disk->NoteCut();
    return SQLITE_OK;
  }

  static int Delete(sqlite3_vfs* /*vfs*/, const char* path, int sync_folder) {
    the_disk->synced_.erase(path);
    the_disk->unsynced_.erase(path);
    the_disk->NoteCut();
    return the_disk->real_->xDelete(the_disk->real_, path, sync_folder);
  }

  static inline Disk* the_disk = nullptr;
  const bool honest_;
  sqlite3_vfs* const real_ = sqlite3_vfs_find(nullptr);
  sqlite3_vfs vfs_ = *real_;
  std::map<sqlite3_file*, File> open_;
  Files synced_;
  std::map<std::string, std::vector<Unsynced>> unsynced_;
  int acknowledged_ = 0;
  std::set<Cut> cuts_;
};

constexpr int kWrites = 6;

// Results and a build's replies take turns. Closing the store halfway folds its log into the file.
std::set<Disk::Cut> CutsOfAWorkload(bool honest) {
  const TempFolder folder;
  Disk disk(honest);
  std::unique_ptr<Store> store;
  for (int i = 0; i < kWrites; ++i) {
    if (i % (kWrites / 2) == 0) {
      store.reset();
      store = Must(Store::Open(folder / "store.db"));
    }
    std::vector<v1::Record> records = {MadeUpResult(i, 10)};
    std::vector<BuildReply> replies = {{absl::StrCat(i)}};
    Must(i % 2 == 0 ? store->Add(records) : FreezeReplies(store->database(), replies, false));
    disk.Acknowledge();
  }
  store.reset();
  return disk.cuts();
}

// Why the store is not as was acknowledged; empty if it is.
std::string LossAfter(const Disk::Cut& cut) {
  const TempFolder folder;
  for (const auto& [name, content] : cut.files) {
    std::ofstream(folder / std::filesystem::path(name).filename().string(), std::ios::binary)
        << content;
  }
  const auto store = Store::Open(folder / "store.db");
  if (!store.ok()) return store.status().ToString();
  if (!(*store)->Trustworthy().ok()) return "its log is taken for damaged";
  for (int i = 0; i < cut.acknowledged; ++i) {
    const bool there =
        i % 2 == 0
            ? Must((*store)->Current(ResultKey::Of(MadeUpResult(i, 10).result()))).has_value()
            : Must(FirstReply((*store)->database(), absl::StrCat(i))).has_value();
    if (!there) return absl::StrCat("write ", i, " is lost");
  }
  std::string integrity;
  Must((*store)->database().Read([&](sqlite::Connection& connection) {
    return connection.Run("PRAGMA integrity_check", {}, [&](const sqlite::Row& row) {
      integrity = std::string(row.Bytes(0));
      return absl::OkStatus();
    });
  }));
  return integrity == "ok" ? "" : integrity;
}

TEST(PowerCut, AtNoWritePointIsAnAcknowledgedWriteLost) {
  const std::set<Disk::Cut> cuts = CutsOfAWorkload(true);
  EXPECT_GT(cuts.size(), 10 * kWrites);
  for (const Disk::Cut& cut : cuts) ASSERT_EQ(LossAfter(cut), "") << "after " << cut.acknowledged;
}

TEST(PowerCut, ADiskThatDoesNotSyncIsFoundOut) {
  EXPECT_TRUE(std::ranges::any_of(CutsOfAWorkload(false), [](const Disk::Cut& cut) {
    return cut.acknowledged > 0 && !LossAfter(cut).empty();
  }));
}

}  // namespace
}  // namespace autotune
