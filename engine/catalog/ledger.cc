#include "engine/catalog/ledger.h"

#include <algorithm>

#include "status/errors.h"
#include "status/text.h"

namespace factord::engine {

void Ledger::Adopt(const storage::v1::Ledger& stored) {
  const std::lock_guard lock(mutex_);
  aliases_ = {stored.aliases().begin(), stored.aliases().end()};
  requests_ = kvstore::RecentRequests(kMaxRequests);
  requests_.AddAll(stored.requests());
  highest_deleted_version_ = stored.highest_deleted_version();
}

void Ledger::Load(const storage::v1::Ledger& stored, const std::vector<std::string>& models) {
  const std::lock_guard changing(change_mutex_);
  Adopt(stored);
  const std::lock_guard lock(mutex_);
  stale_ = std::erase_if(aliases_, [&](const auto& entry) {
             return !std::ranges::binary_search(models, entry.second);
           }) > 0;
}

void Ledger::AdoptShared() {
  if (const std::optional<storage::v1::Ledger> changed = backend_.TakeLedgerChange())
    Adopt(*changed);
}

void Ledger::Follow() {
  const std::lock_guard changing(change_mutex_);
  AdoptShared();
}

absl::Status Ledger::Change(const std::function<absl::Status()>& change) {
  const std::lock_guard changing(change_mutex_);
  while (true) {
    RETURN_IF_ERROR(backend_.RefreshLedger());
    AdoptShared();
    if (absl::Status status = change(); !absl::IsAborted(status)) return status;
  }
}

std::optional<std::string> Ledger::ModelOf(const std::string& alias) const {
  const std::lock_guard lock(mutex_);
  const auto found = aliases_.find(alias);
  return found == aliases_.end() ? std::nullopt : std::optional(found->second);
}

std::vector<std::string> Ledger::AliasesOf(const std::string& model) const {
  const std::lock_guard lock(mutex_);
  std::vector<std::string> aliases;
  for (const auto& [alias, target] : aliases_) {
    if (target == model) aliases.push_back(alias);
  }
  return aliases;
}

absl::StatusOr<std::optional<uint64_t>> Ledger::FindRequest(const kvstore::RequestKey& key) const {
  const std::lock_guard lock(mutex_);
  return requests_.Find(key);
}

uint64_t Ledger::highest_deleted_version() const {
  const std::lock_guard lock(mutex_);
  return highest_deleted_version_;
}

storage::v1::Ledger Ledger::Stored() const {
  storage::v1::Ledger stored;
  stored.mutable_aliases()->insert(aliases_.begin(), aliases_.end());
  stored.set_highest_deleted_version(highest_deleted_version_);
  *stored.mutable_requests() = requests_.List(0, kMaxRequests);
  return stored;
}

absl::StatusOr<uint64_t> Ledger::SetAlias(
    const kvstore::RequestKey& key, const std::string& alias, const std::string& model,
    const std::function<absl::StatusOr<uint64_t>()>& find_version) {
  uint64_t version = 0;
  RETURN_IF_ERROR(Change([&] {
    ASSIGN_OR_RETURN(const std::optional<uint64_t> earlier, requests_.Find(key));
    version = earlier.value_or(0);
    if (earlier) return absl::OkStatus();

    storage::v1::Ledger stored = Stored();
    if (!model.empty()) {
      ASSIGN_OR_RETURN(version, find_version());
      (*stored.mutable_aliases())[alias] = model;
    } else if (stored.mutable_aliases()->erase(alias) == 0) {
      return NotFound("there is no alias {} to remove; to set it, name a model", Quoted(alias));
    }
    if (stored.aliases().size() > kMaxAliases) {
      return ResourceExhausted("the server has its limit of {} aliases; remove one", kMaxAliases);
    }
    *stored.mutable_requests()->add_requests() = kvstore::Applied(key, version);
    RETURN_IF_ERROR(Publish(stored));
    Adopt(stored);
    return absl::OkStatus();
  }));
  return version;
}

absl::Status Ledger::RecordDelete(const storage::v1::Request& request, const std::string& model) {
  return Change([&] {
    {
      const std::lock_guard lock(mutex_);
      std::erase_if(aliases_, [&](const auto& entry) { return entry.second == model; });
      requests_.Add(request);
      highest_deleted_version_ = std::max(highest_deleted_version_, request.version());
    }
    stale_ = true;
    return Publish(Stored());
  });
}

absl::Status Ledger::Flush() {
  return Change([this] { return stale_ ? Publish(Stored()) : absl::OkStatus(); });
}

absl::Status Ledger::Publish(const storage::v1::Ledger& stored) {
  RETURN_IF_ERROR(backend_.PublishLedger(stored));
  stale_ = false;
  return absl::OkStatus();
}

}  // namespace factord::engine
