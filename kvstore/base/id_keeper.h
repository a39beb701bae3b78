#ifndef FACTORD_KVSTORE_BASE_ID_KEEPER_H_
#define FACTORD_KVSTORE_BASE_ID_KEEPER_H_

#include <deque>
#include <span>
#include <string>

#include "kvstore/base/id.h"

namespace factord::kvstore {

// An arena for the text of ids that must outlive the buffer they came from.
class IdKeeper {
 public:
  IdKeeper() = default;
  IdKeeper(const IdKeeper&) = delete;
  IdKeeper& operator=(const IdKeeper&) = delete;

  // Copies the id's text into the arena, and points the id at the copy.
  void Keep(Id& id) {
    bytes_ += sizeof(Id);
    if (!id.is_text()) return;
    id = Id(texts_.emplace_back(id.text()));
    bytes_ += sizeof(std::string) + id.text().size();
  }

  void Keep(std::span<Id> ids) {
    for (Id& id : ids) Keep(id);
  }

  // Returns the memory that the kept ids and their text take.
  size_t bytes() const { return bytes_; }

 private:
  std::deque<std::string> texts_;
  size_t bytes_ = 0;
};

}  // namespace factord::kvstore

#endif  // FACTORD_KVSTORE_BASE_ID_KEEPER_H_
