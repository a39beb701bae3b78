#ifndef FACTORD_ENGINE_CATALOG_EXPIRY_H_
#define FACTORD_ENGINE_CATALOG_EXPIRY_H_

#include <absl/status/statusor.h>

#include <atomic>
#include <map>
#include <memory>
#include <string>

#include "kvstore/table/read_view.h"

namespace factord::engine {

class Model;

// A sweeper that deletes a model's expired rows by ordinary writes, part of a table at a time.
class Expiry {
 public:
  explicit Expiry(Model& model) : model_(model) {}

  // Queues the next part of a sweep, if one is due. One thread at a time may call it.
  void Tick(kvstore::Time now);

 private:
  void FindDueTables(kvstore::Time now);
  absl::StatusOr<kvstore::WriteBatch> Prepare(const kvstore::ReadView& view, kvstore::Time now);

  Model& model_;

  // While this is set, a queued write owns the fields below. Its reply can outlive the model.
  const std::shared_ptr<std::atomic<bool>> writing_ = std::make_shared<std::atomic<bool>>(false);
  kvstore::Time looked_ = 0;
  std::map<std::string, kvstore::Time> began_;  // When each table's latest sweep began.
  std::map<std::string, uint64_t> cursors_;     // Where each running sweep has got to.
};

}  // namespace factord::engine

#endif  // FACTORD_ENGINE_CATALOG_EXPIRY_H_
