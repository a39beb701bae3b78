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

// Deletes a model's expired rows, as ordinary writes, a short stretch of a table at a time.
class Expiry {
 public:
  explicit Expiry(Model& model) : model_(model) {}

  // Queues the next stretch, if one is due. One thread at a time may call it.
  void Tick(kvstore::Time now);

 private:
  void FindDueTables(kvstore::Time now);
  absl::StatusOr<kvstore::WriteBatch> Prepare(const kvstore::ReadView& view, kvstore::Time now);

  Model& model_;

  // While it is set, the rest belongs to a write, whose reply can outlive the model.
  const std::shared_ptr<std::atomic<bool>> writing_ = std::make_shared<std::atomic<bool>>(false);
  kvstore::Time looked_ = 0;
  std::map<std::string, kvstore::Time> began_;  // Each table's latest sweep.
  std::map<std::string, uint64_t> cursors_;     // Of the sweeps that are going on.
};

}  // namespace factord::engine

#endif  // FACTORD_ENGINE_CATALOG_EXPIRY_H_
