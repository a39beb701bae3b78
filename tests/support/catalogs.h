// A server's models on a faulty disk, for tests.

#ifndef FACTORD_TESTS_SUPPORT_CATALOGS_H_
#define FACTORD_TESTS_SUPPORT_CATALOGS_H_

#include <future>
#include <memory>
#include <string>

#include "engine/catalog/catalog.h"
#include "engine/catalog/embedded_backend.h"
#include "engine/fit/jobs.h"
#include "tests/support/faulty_file_system.h"
#include "tests/support/host.h"
#include "tests/support/models.h"

namespace factord::engine {

// One process's view of /data. Throws if it cannot start.
struct TestCatalog {
  explicit TestCatalog(std::shared_ptr<kvstore::FaultyFileSystem> disk =
                           std::make_shared<kvstore::FaultyFileSystem>(),
                       const StorageSettings& settings = {})
      : files(std::move(disk)),
        catalog(Must(kvstore::DataDirectory::Open(*files, "/data")), settings,
                {kvstore::RunAtOnce, host.run_upkeep(), host.warn()},
                std::make_unique<EmbeddedBackend>()) {
    Must(catalog.Load());
  }

  absl::StatusOr<uint64_t> Write(const std::string& name, const Model::Prepare& prepare,
                                 const kvstore::RequestKey& key = {}, const Intent& intent = {}) {
    ASSIGN_OR_RETURN(const auto model, catalog.Find(name));
    const auto result = std::make_shared<std::promise<absl::StatusOr<uint64_t>>>();
    model->Write(
        key, prepare, [result](const auto& version) { result->set_value(version); }, intent);
    auto version = result->get_future();
    // So that the calls to the disk have one order, upkeep goes first only if it must.
    while (version.wait_for(std::chrono::milliseconds(20)) != std::future_status::ready) {
      host.RunUpkeep();
    }
    host.RunUpkeep();
    return version.get();
  }

  std::shared_ptr<kvstore::FaultyFileSystem> files;
  kvstore::TestHost host;
  Catalog catalog;
  Jobs jobs{catalog};
};

}  // namespace factord::engine

#endif  // FACTORD_TESTS_SUPPORT_CATALOGS_H_
