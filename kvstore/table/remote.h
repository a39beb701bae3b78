// The interface through which a ReadView reads data that is not in its Contents.

#ifndef FACTORD_KVSTORE_TABLE_REMOTE_H_
#define FACTORD_KVSTORE_TABLE_REMOTE_H_

#include <absl/status/statusor.h>

#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "kvstore/table/contents.h"
#include "kvstore/table/write_batch.h"

namespace factord::kvstore {

// The sizes of a model's contents.
struct Sizes {
  size_t history_pairs = 0;
  size_t described_items = 0;
  size_t bytes = 0;  // In this process's memory.
};

// The source of a ReadView's rows, links and blobs when they live elsewhere. ReadView documents the
// methods.
class Remote {
 public:
  virtual ~Remote() = default;

  // Works as Table::Read does, but a slot only tells whether the row is there.
  virtual absl::Status ReadRows(const Table& table, std::span<const Id> ids, size_t columns,
                                std::span<float> out, std::span<Slot> slots) = 0;

  virtual absl::StatusOr<TableIds> FindExpired(const Table& table, int64_t oldest_kept,
                                               uint64_t& cursor) = 0;
  virtual absl::StatusOr<const PairTable*> LinksOf(LinkSet set, std::span<const Id> sources,
                                                   std::span<const Id> targets) = 0;
  virtual absl::StatusOr<std::vector<std::string_view>> ReadEventPages(std::span<const Id> ids) = 0;
  virtual absl::StatusOr<const Table*> BorrowTable(const std::string& name, bool sample) = 0;
  virtual absl::StatusOr<const BlobTable*> BorrowBlobs() = 0;
  virtual absl::StatusOr<const PairTable*> BorrowPopularity() = 0;
  virtual Sizes sizes() const = 0;
  // Sets the function of a Foresight, or ends that if it is empty.
  virtual void Foresee(std::function<std::vector<TableIds>()> rows) = 0;
};

}  // namespace factord::kvstore

#endif  // FACTORD_KVSTORE_TABLE_REMOTE_H_
