// Deduplication of writes that a client sends again.

#ifndef FACTORD_KVSTORE_BASE_RECENT_REQUESTS_H_
#define FACTORD_KVSTORE_BASE_RECENT_REQUESTS_H_

#include <absl/container/flat_hash_map.h>
#include <absl/status/statusor.h>

#include <cstdint>
#include <deque>
#include <optional>
#include <string>

#include "factord/storage/v1/record.pb.h"

namespace factord::kvstore {

// The identity of a write, which lets a client send it again safely.
struct RequestKey {
  std::string id;  // Empty if the client gave none.
  uint64_t fingerprint = 0;
  std::string job;  // The id of the job that makes the write, if any.
};

absl::Status CheckRequestId(const std::string& id);

// Returns the error for an id that comes again with another payload.
absl::Status IdWasUsed(const std::string& id);

// Returns the record which says that this request has written `version` just now.
storage::v1::Request Applied(const RequestKey& key, uint64_t version);

// A map of the version that each recent request wrote. It keeps 64-bit hashes of their ids. A
// fingerprint covers the id too, so a collision refuses a write and loses none.
class RecentRequests {
 public:
  static constexpr int64_t kWindowSeconds = 600;

  RecentRequests() = default;

  // Beyond `capacity` requests, the oldest is forgotten before its window ends.
  explicit RecentRequests(size_t capacity) : capacity_(capacity) {}
  RecentRequests(RecentRequests&&) = default;
  RecentRequests& operator=(RecentRequests&&) = default;

  size_t size() const { return entries_.size(); }
  size_t bytes() const;

  // Returns the version that the request wrote, if it has been applied. It fails if the id is too
  // long, or was used for another payload.
  absl::StatusOr<std::optional<uint64_t>> Find(const RequestKey& key) const;

  // Remembers the request, and forgets those that have left the window.
  void Add(const storage::v1::Request& request);
  void AddAll(const storage::v1::Requests& requests);

  // Returns up to `count` requests from position `first` on, oldest first.
  storage::v1::Requests List(size_t first, size_t count) const;

 private:
  struct Entry {
    uint64_t id;
    uint64_t fingerprint;
    uint64_t version;
    int64_t time;
  };

  size_t capacity_ = 3'000'000;
  std::deque<Entry> entries_;                          // Oldest first.
  absl::flat_hash_map<uint64_t, const Entry*> by_id_;  // Points into entries_.
};

}  // namespace factord::kvstore

#endif  // FACTORD_KVSTORE_BASE_RECENT_REQUESTS_H_
