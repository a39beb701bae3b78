#ifndef FACTORD_KVSTORE_BASE_ID_KEEPER_H_
#define FACTORD_KVSTORE_BASE_ID_KEEPER_H_

#include <deque>
#include <span>
#include <string>

#include "kvstore/base/id.h"

namespace factord::kvstore {

// Owns the text of ids that are to outlive what they borrowed it from.
class IdKeeper {
 public:
  IdKeeper() = default;
  IdKeeper(const IdKeeper&) = delete;
  IdKeeper& operator=(const IdKeeper&) = delete;

  // Makes the id borrow from here.
  void Keep(Id& id) {
    bytes_ += sizeof(Id);
    if (!id.is_text()) return;
    id = Id(texts_.emplace_back(id.text()));
    bytes_ += sizeof(std::string) + id.text().size();
  }

  void Keep(std::span<Id> ids) {
    for (Id& id : ids) Keep(id);
  }

  // What the ids and their text take.
  size_t bytes() const { return bytes_; }

 private:
  std::deque<std::string> texts_;
  size_t bytes_ = 0;
};

}  // namespace factord::kvstore

#endif  // FACTORD_KVSTORE_BASE_ID_KEEPER_H_
