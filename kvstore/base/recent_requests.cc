#include "kvstore/base/recent_requests.h"

#include <xxhash.h>

#include <algorithm>
#include <ctime>

#include "status/errors.h"
#include "status/text.h"

namespace factord::kvstore {
namespace {

uint64_t HashOf(const std::string& id) {
  return id.empty() ? 0 : std::max<uint64_t>(XXH3_64bits(id.data(), id.size()), 1);
}

bool Expired(int64_t time) { return time < std::time(nullptr) - RecentRequests::kWindowSeconds; }

}  // namespace

absl::Status CheckRequestId(const std::string& id) {
  constexpr size_t kMaxBytes = 128;
  if (id.size() <= kMaxBytes) return absl::OkStatus();
  return InvalidArgument("request_id has {} bytes; the limit is {}", id.size(), kMaxBytes);
}

absl::Status IdWasUsed(const std::string& id) {
  return InvalidArgument("request_id {} was used for another request; give each its own",
                         Quoted(id));
}

storage::v1::Request Applied(const RequestKey& key, uint64_t version) {
  storage::v1::Request request;
  request.set_id(HashOf(key.id));
  request.set_fingerprint(key.fingerprint);
  request.set_version(version);
  request.set_time(std::time(nullptr));
  return request;
}

size_t RecentRequests::bytes() const {
  const size_t slots = by_id_.capacity() > 1 ? by_id_.capacity() : 0;  // One may lie in the map.
  return entries_.size() * sizeof(Entry) + slots * (sizeof(*by_id_.begin()) + 1);
}

absl::StatusOr<std::optional<uint64_t>> RecentRequests::Find(const RequestKey& key) const {
  RETURN_IF_ERROR(CheckRequestId(key.id));
  const auto found = by_id_.find(HashOf(key.id));
  if (found == by_id_.end() || Expired(found->second->time)) return std::nullopt;
  if (found->second->fingerprint != key.fingerprint) return IdWasUsed(key.id);
  return found->second->version;
}

void RecentRequests::Add(const storage::v1::Request& request) {
  if (request.id() != 0) {
    entries_.push_back({request.id(), request.fingerprint(), request.version(), request.time()});
    by_id_[request.id()] = &entries_.back();
  }
  while (!entries_.empty() && (entries_.size() > capacity_ || Expired(entries_.front().time))) {
    const auto found = by_id_.find(entries_.front().id);
    if (found->second == &entries_.front()) by_id_.erase(found);
    entries_.pop_front();
  }
  if (by_id_.capacity() > 8 * by_id_.size() + 1024) by_id_.rehash(0);  // After a burst.
}

void RecentRequests::AddAll(const storage::v1::Requests& requests) {
  for (const storage::v1::Request& request : requests.requests()) Add(request);
}

storage::v1::Requests RecentRequests::List(size_t first, size_t count) const {
  storage::v1::Requests list;
  for (size_t i = first; i < std::min(first + count, entries_.size()); ++i) {
    storage::v1::Request& request = *list.add_requests();
    request.set_id(entries_[i].id);
    request.set_fingerprint(entries_[i].fingerprint);
    request.set_version(entries_[i].version);
    request.set_time(entries_[i].time);
  }
  return list;
}

}  // namespace factord::kvstore
