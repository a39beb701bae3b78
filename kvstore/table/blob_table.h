// A table of byte strings by id.

#ifndef FACTORD_KVSTORE_TABLE_BLOB_TABLE_H_
#define FACTORD_KVSTORE_TABLE_BLOB_TABLE_H_

#include <deque>
#include <span>
#include <string>
#include <string_view>

#include "kvstore/table/change_feed.h"
#include "kvstore/table/id_index.h"

namespace factord::kvstore {

struct Blob {
  Id id;
  std::string value;  // In a write, an empty one takes the blob away.
};

// Maps ids to bytes, such as items to their details.
//
// Const methods may run together. Their results last until the next write.
class BlobTable {
 public:
  size_t size() const { return index_.size() - index_.free_slots(); }
  size_t bytes() const {
    return index_.bytes() + values_.size() * sizeof(std::string) + text_bytes_;
  }
  const IdIndex& index() const { return index_; }

  // The feed leaves removals out.
  const ChangeFeed& changes() const { return changes_; }

  // These return an empty value if the id is absent or the slot is free.
  std::string_view Find(Id id) const;
  const std::string& ValueAt(Slot slot) const { return values_[slot]; }

  // Estimates how much more memory the table would take with `blob` written.
  size_t GrowthOf(const Blob& blob) const;

  void Write(std::span<const Blob> blobs);

  // Writes all the blobs of `other`.
  void Add(const BlobTable& other);

  // These work as those of IdIndex do.
  void Compact();
  bool IsCompact() const { return index_.IsCompact(); }

 private:
  void Put(Id id, const std::string& value);

  IdIndex index_;
  std::deque<std::string> values_;  // By slot.
  size_t text_bytes_ = 0;
  ChangeFeed changes_;
};

}  // namespace factord::kvstore

#endif  // FACTORD_KVSTORE_TABLE_BLOB_TABLE_H_
