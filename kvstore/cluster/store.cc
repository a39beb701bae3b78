// A cluster store's reads and writes.

#include "kvstore/cluster/store.h"

#include <new>

#include "kvstore/cluster/translate.h"
#include "status/errors.h"
#include "status/text.h"

namespace factord::kvstore::cluster {

ClusterStore::ClusterStore(NodeContext& node, Registry& registry, const std::string& name,
                           const Listener& listener)
    : node_(node),
      registry_(registry),
      name_(name),
      head_(node.valkey, name),
      follower_(node, head_, name,
                [this, listener](bool exists) {
                  listener(name_, exists ? shared_from_this() : nullptr);
                }),
      queue_(std::make_shared<WriteQueue>(node.options.run_write)),
      charge_(node.options.memory) {}

absl::Status ClusterStore::ReadRows(const ReadOptions& options, Reading read) {
  return follower_.ReadRows(options, [&](ReadView view) {
    RETURN_IF_ERROR(CheckMinVersion(view, options.min_version));
    return read(std::move(view));
  });
}

absl::StatusOr<std::optional<uint64_t>> ClusterStore::FindRequest(const RequestKey& key) const {
  const std::lock_guard lock(requests_mutex_);
  return requests_.Find(key);
}

bool ClusterStore::IsWrittenElsewhere() const {
  const std::string writer = writer_lease_.writer();
  return !writer.empty() && writer != node_.settings.address;
}

absl::StatusOr<std::optional<Lease>> ClusterStore::TryAcquireLease() {
  if (closed_) return Unavailable("the server is shutting down");
  if (auto held = writer_lease_.held(); held && follower_.followed() == followed_when_leased_)
    return held;
  ASSIGN_OR_RETURN(std::optional<Lease> lease, writer_lease_.Take());
  if (!lease) return lease;

  // What the last writer left is confirmed, and its requests are known, before any other write.
  RETURN_IF_ERROR(follower_.Sync(Confirm::kDurable).status());
  if (follower_.needs_audit()) follower_.Audit().IgnoreError();  // The upkeep tries again.
  ASSIGN_OR_RETURN(RecentRequests requests, head_.ReadRequests());
  {
    const std::lock_guard lock(requests_mutex_);
    requests_ = std::move(requests);
    charge_.Set(requests_.bytes());
  }
  followed_when_leased_ = follower_.followed();
  appended_ = {{Clock::now()}};  // Stands for the entries of other writers.
  appended_bytes_ = 0;
  has_garbage_ = true;
  writer_lease_.Begin();
  return lease;
}

absl::StatusOr<Lease> ClusterStore::AcquireLease() {
  RETURN_IF_ERROR(node_.valkey.CheckWritable());
  ASSIGN_OR_RETURN(std::optional<Lease> lease, TryAcquireLease());
  if (lease) return *std::move(lease);
  return Unavailable("node {} writes model {} now; send it again",
                     Printable(writer_lease_.writer()), Quoted(name_));
}

absl::StatusOr<std::string> ClusterStore::Claim() {
  if (writer_lease_.held()) return node_.settings.address;
  if (std::string writer = writer_lease_.writer();
      !writer.empty() && writer != node_.settings.address)
    return writer;
  const Follower::Turn turn = follower_.TakeTurn();
  ASSIGN_OR_RETURN(const std::optional<Lease> lease, TryAcquireLease());
  return lease ? node_.settings.address : writer_lease_.writer();
}

void ClusterStore::Write(RequestKey key, Prepare prepare, const Done& done) {
  auto in_turn = [self = shared_from_this(), key = std::move(key), prepare = std::move(prepare),
                  done] {
    if (const absl::Status room = self->ApplyOverlay(self->node_.overlay_limit()); !room.ok())
      return done(Unavailable("writes are refused until the earlier ones are in place: {}",
                              MessageOf(room)));
    Follower::Turn turn = self->follower_.TakeTurn();
    absl::StatusOr<uint64_t> version = self->Commit(key, prepare);
    turn.unlock();
    done(std::move(version));
  };
  if (!queue_->Add(std::move(in_turn))) done(TooManyWrites(name_));
}

absl::StatusOr<uint64_t> ClusterStore::Commit(const RequestKey& key, const Prepare& prepare) try {
  ASSIGN_OR_RETURN(const Lease lease, AcquireLease());
  RETURN_IF_ERROR(follower_.CheckReadable());
  ASSIGN_OR_RETURN(const std::optional<uint64_t> earlier, FindRequest(key));
  if (earlier) return *earlier;

  const std::shared_ptr<Reader> reader = follower_.NewReader();
  const absl::StatusOr<WriteBatch> batch = prepare(follower_.ViewBy(reader));
  if (batch.ok()) RETURN_IF_ERROR(follower_.local_copy().metadata().Check(*batch));
  absl::StatusOr<Entry> entry =
      batch.ok() ? Translate(follower_.state(), *batch, *reader) : batch.status();
  if (reader->miss().stale) {
    RETURN_IF_ERROR(follower_.Reconcile(reader->miss()));
    RETURN_IF_ERROR(follower_.CheckReadable());
  }
  RETURN_IF_ERROR(entry.status());

  const uint64_t version = entry->state().version();
  storage::v1::Requests requests;
  if (!key.id.empty()) *requests.add_requests() = Applied(key, version);
  for (const RequestKey& joint : batch->joint_requests)
    *requests.add_requests() = Applied(joint, version);
  const bool grows =
      !batch->erases && !(batch->rows.empty() && batch->links.empty() && batch->blobs.empty());
  RETURN_IF_ERROR(
      Log(lease, *std::move(entry), requests, {.grows = grows, .erases = batch->erases}));
  if (batch->on_install) batch->on_install();
  return version;
} catch (const std::bad_alloc&) {
  writer_lease_.Invalidate();
  return OutOfMemory();
}

absl::Status ClusterStore::Log(const Lease& lease, Entry entry,
                               const storage::v1::Requests& requests, Head::AppendOptions options) {
  constexpr size_t kMaxEntryBytes = size_t{500} << 20;  // Valkey takes no longer string.
  const size_t bytes = entry.ByteSizeLong();
  if (bytes > kMaxEntryBytes) {
    return ResourceExhausted("the write takes {} bytes, and the limit is {}; send a smaller one",
                             bytes, kMaxEntryBytes);
  }
  const Clock::time_point asked = Clock::now();
  options.oldest_kept = OldestToKeep();
  absl::Status appended = head_.Append(lease, entry, requests, options);
  // The stream itself may be what fills Valkey.
  if (absl::IsResourceExhausted(appended) && head_.Trim().value_or(false))
    appended = head_.Append(lease, entry, requests, options);
  if (absl::IsResourceExhausted(appended)) return appended;
  if (!appended.ok()) return InDoubt(appended);
  follower_.MarkCurrent(asked);
  appended_.push_back({asked, entry.state().version(), bytes});
  appended_bytes_ += bytes;

  // Other nodes wait for this, so it comes before the reply.
  if (const absl::Status marked = head_.MarkConfirmed(entry.state()); !marked.ok())
    return InDoubt(marked);
  follower_.Install(std::make_shared<Entry>(std::move(entry)));
  Remember(requests);
  return absl::OkStatus();
}

uint64_t ClusterStore::OldestToKeep() {
  constexpr size_t kMaxAppliedBytes = size_t{128} << 20;
  const size_t max_bytes = kMaxAppliedBytes + follower_.overlay_bytes();
  const Clock::time_point oldest = Clock::now() - Head::kStreamTime;
  while (appended_.size() > 1 && (appended_.front().time < oldest || appended_bytes_ > max_bytes)) {
    appended_bytes_ -= appended_.front().bytes;
    appended_.pop_front();
  }
  return appended_.front().version;
}

absl::Status ClusterStore::InDoubt(const absl::Status& failure) {
  writer_lease_.Invalidate();
  return Unavailable(
      "{}; the write may be applied all the same, so send it again with the same request_id",
      MessageOf(failure));
}

void ClusterStore::Remember(const storage::v1::Requests& requests) {
  const std::lock_guard lock(requests_mutex_);
  requests_.AddAll(requests);
  charge_.Set(requests_.bytes());
}

absl::Status ClusterStore::Close() {
  const Follower::Turn turn = follower_.TakeTurn();
  closed_ = true;
  // If this fails, the stream has the writes for another node to apply.
  if (writer_lease_.held() && follower_.overlay_bytes() > 0) follower_.ApplyOverlay().IgnoreError();
  writer_lease_.GiveUp();
  return absl::OkStatus();
}

}  // namespace factord::kvstore::cluster
