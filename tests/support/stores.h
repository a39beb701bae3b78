// A store on a faulty disk, for tests.

#ifndef FACTORD_TESTS_SUPPORT_STORES_H_
#define FACTORD_TESTS_SUPPORT_STORES_H_

#include <future>
#include <memory>
#include <string>
#include <tuple>

#include "kvstore/embedded/store.h"
#include "tests/support/contents.h"
#include "tests/support/faulty_file_system.h"
#include "tests/support/host.h"

namespace factord::kvstore {

using Result = absl::StatusOr<uint64_t>;

// Returns contents with the tables "a" and "b", whose rows are counters. The settings name the
// durability.
inline Contents Counters(const std::string& durability = "SYNC") {
  Contents contents;
  Must(contents.Apply({.settings = durability}));
  for (const char* table : {"a", "b"}) {
    SetTable(contents, table, R"({"width": 1, "optimizer": {"learning_rate": 1}})");
  }
  return contents;
}

// Returns a write that adds 1 to a row of both tables.
inline Store::Prepare Increment(int64_t row = 0) {
  return [row](const ReadView& view) {
    const auto ids = Ids({row});
    const Values down = {-1};
    return PreparePlainPush(view, std::vector<TableRows>{{"a", ids, down}, {"b", ids, down}});
  };
}

// The model at /m, as one process has it.
struct TestStore {
  explicit TestStore(const std::string& durability = "SYNC")
      : files(std::make_unique<FaultyFileSystem>()),
        store(Must(EmbeddedStore::Create(options, "/m", Counters(durability), 1, {}))) {}

  explicit TestStore(std::unique_ptr<FaultyFileSystem> disk)
      : files(std::move(disk)), store(EmbeddedStore::Open(options, "/m")) {}

  std::future<Result> Send(const RequestKey& key = {},
                           const Store::Prepare& prepare = Increment()) const {
    const auto result = std::make_shared<std::promise<Result>>();
    store->Write(key, prepare, [result](const Result& version) { result->set_value(version); });
    return result->get_future();
  }

  Result Write(const RequestKey& key = {}, const Store::Prepare& prepare = Increment()) {
    std::future<Result> result = Send(key, prepare);
    host.RunUpkeep();
    return result.get();
  }

  float Count(int64_t row = 0) const { return Pull(Must(store->Read()), "a", Ids({row}))[0]; }
  uint64_t version() const { return Must(store->Read()).version(); }

  std::unique_ptr<FaultyFileSystem> files;
  MemoryBudget memory{1 << 20};
  TestHost host;
  StoreOptions options{.files = *files,
                       .memory = memory,
                       .run_write = RunAtOnce,
                       .run_upkeep = host.run_upkeep(),
                       .durability_of =
                           [](const std::string& settings) {
                             v1::Durability durability = v1::DURABILITY_SYNC;
                             std::ignore =
                                 v1::Durability_Parse("DURABILITY_" + settings, &durability);
                             return durability;
                           },
                       .warn = host.warn(),
                       .checkpoint_after = 10'000,
                       .keep_checkpoints = 2};
  std::shared_ptr<EmbeddedStore> store;
};

}  // namespace factord::kvstore

#endif  // FACTORD_TESTS_SUPPORT_STORES_H_
