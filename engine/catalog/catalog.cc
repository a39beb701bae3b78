#include "engine/catalog/catalog.h"

#include "engine/catalog/checkpoints.h"
#include "engine/catalog/describe.h"
#include "engine/kinds/registry.h"
#include "engine/kinds/spec.h"
#include "kvstore/base/name.h"
#include "status/errors.h"
#include "status/text.h"

namespace factord::engine {

Catalog::Catalog(kvstore::DataDirectory directory, const StorageSettings& settings, Host host,
                 std::unique_ptr<Backend> backend)
    : directory_(std::move(directory)),
      durability_(settings.durability),
      memory_(settings.max_memory),
      options_{.files = directory_.files(),
               .memory = memory_,
               .run_write = std::move(host.run_write),
               .run_upkeep = std::move(host.run_upkeep),
               .durability_of =
                   [this](const std::string& stored) {
                     return DurabilityOf(ParseSettings(stored).value_or(v1::ModelSpec()));
                   },
               .warn = std::move(host.warn),
               .checkpoint_after = settings.checkpoint_after,
               .keep_checkpoints = settings.keep_checkpoints},
      backend_(std::move(backend)) {
  backend_->Attach({options_, directory_, ledger_, std::bind_front(&Catalog::Put, this),
                    [this](const std::string& name) {
                      const std::lock_guard lock(mutex_);
                      models_.erase(name);
                    }});
}

v1::Durability Catalog::DurabilityOf(const v1::ModelSpec& spec) const {
  return backend_->DurabilityOf(
      spec.durability() == v1::DURABILITY_UNSPECIFIED ? durability_ : spec.durability());
}

absl::Status Catalog::Load() {
  RETURN_IF_ERROR(backend_->Load());
  for (const std::shared_ptr<LiveModel>& model : List()) {
    // Looking for a GPU takes seconds, which the first request should not have to wait.
    const std::string trouble = Describe(*this, *model).value_or(v1::Model()).state_reason();
    if (model->store().Read().ok() && !trouble.empty()) {
      options_.warn(fmt::format("model {}: {}", Quoted(model->name()), trouble));
    }
  }
  if (memory_.used() > memory_.limit()) {
    options_.warn(fmt::format("the models take {}, and --max-memory is {}; new rows are refused",
                              SizeText(memory_.used()), SizeText(memory_.limit())));
  }
  return absl::OkStatus();
}

absl::Status Catalog::Close() {
  ledger_.Flush().IgnoreError();  // Only the ids of deletes are at stake.
  absl::Status status;
  for (const std::shared_ptr<LiveModel>& model : List()) {
    status.Update(Within("model " + Quoted(model->name()), model->store().Close()));
  }
  return status;
}

void Catalog::Tick() const {
  for (const std::shared_ptr<LiveModel>& model : List()) {
    model->rounds().Tick(Rounds::Clock::now());
    model->expiry().Tick(kvstore::Now());
    const auto now = std::chrono::steady_clock::now();
    model->store().Tick(now);
    if (model->CheckpointsHaveSettled(now))
      options_.run_upkeep([this, name = model->name()] { PruneForgotten(*this, name); });
  }
}

std::shared_ptr<LiveModel> Catalog::Get(const std::string& name) const {
  const std::lock_guard lock(mutex_);
  const auto found = models_.find(name);
  return found == models_.end() ? nullptr : found->second;
}

void Catalog::Put(const std::string& name, std::shared_ptr<kvstore::Store> store) {
  const std::lock_guard lock(mutex_);
  if (store != nullptr) {
    models_[name] = std::make_shared<LiveModel>(name, std::move(store), memory_);
  } else if (auto gone = models_.extract(name)) {
    // The model's last tick ends every wait.
    options_.run_upkeep(
        [model = std::move(gone.mapped())] { model->rounds().Tick(Rounds::Clock::now()); });
  }
}

absl::StatusOr<std::shared_ptr<LiveModel>> Catalog::Find(const std::string& name) const {
  if (std::shared_ptr<LiveModel> model = Get(name)) return model;
  RETURN_IF_ERROR(kvstore::CheckName("model", name));
  if (const std::optional<std::string> target = ledger_.ModelOf(name)) {
    return InvalidArgument(
        "{} is an alias, which only reads, Train, UpdateItems and Forget accept; name its model, "
        "{}",
        Quoted(name), Quoted(*target));
  }
  std::vector<std::string> names;
  for (const std::shared_ptr<LiveModel>& model : List()) names.push_back(model->name());
  return NotFound("there is no model {}; the server has {}", Quoted(name), QuotedList(names));
}

absl::StatusOr<std::shared_ptr<LiveModel>> Catalog::Resolve(const std::string& name) const {
  if (std::shared_ptr<LiveModel> model = Get(name)) return model;
  return Find(ledger_.ModelOf(name).value_or(name));
}

absl::StatusOr<Catalog::WriteTarget> Catalog::ResolveForWrite(const std::string& name,
                                                              const kvstore::RequestKey& key) {
  if (std::shared_ptr<LiveModel> model = Get(name)) return WriteTarget{std::move(model)};
  ASSIGN_OR_RETURN(std::shared_ptr<LiveModel> present, Resolve(name));
  if (key.id.empty()) return WriteTarget{std::move(present)};
  RETURN_IF_ERROR(kvstore::CheckRequestId(key.id));

  // A fingerprint covers the alias, so a model that has this one took this very request.
  ASSIGN_OR_RETURN(const std::optional<std::string> shared,
                   backend_->PinAlias(name, key.id, present->name()));
  AliasPins::Pin pin = pins_.Take(name, key.id, [&] {
    if (shared) return *shared;
    for (const std::shared_ptr<LiveModel>& model : List()) {
      if (model->store().FindRequest(key).value_or(std::nullopt)) return model->name();
    }
    return present->name();
  });
  // What a deleted model learned is gone with it.
  std::shared_ptr<LiveModel> first = Get(*pin);
  return WriteTarget{first == nullptr ? std::move(present) : std::move(first), std::move(pin)};
}

std::vector<std::shared_ptr<LiveModel>> Catalog::List() const {
  const std::lock_guard lock(mutex_);
  std::vector<std::shared_ptr<LiveModel>> models;
  for (const auto& [name, model] : models_) models.push_back(model);
  return models;
}

absl::Status Catalog::CheckNewName(const std::string& name) const {
  RETURN_IF_ERROR(kvstore::CheckName("model", name));
  if (const std::optional<std::string> target = ledger_.ModelOf(name)) {
    return AlreadyExists("{} is an alias of model {}; choose another name", Quoted(name),
                         Quoted(*target));
  }
  const std::lock_guard lock(mutex_);
  if (models_.contains(name)) return AlreadyExists("model {} exists already", Quoted(name));
  if (models_.size() >= kMaxModels) {
    return ResourceExhausted("the server has its limit of {} models; delete one", kMaxModels);
  }
  return absl::OkStatus();
}

absl::StatusOr<uint64_t> Catalog::Create(const std::string& name, const v1::ModelSpec& spec,
                                         const kvstore::RequestKey& key) {
  ASSIGN_OR_RETURN(const v1::ModelSpec resolved, ResolveSpec(spec));
  ASSIGN_OR_RETURN(const auto learner, Bind(resolved));
  ASSIGN_OR_RETURN(const kvstore::WriteBatch batch, learner->FirstWrite());
  kvstore::Contents contents;
  RETURN_IF_ERROR(contents.Apply(batch));

  const NameLocks::Lock lock = Lock(name);
  if (const std::shared_ptr<LiveModel> model = Get(name)) {
    ASSIGN_OR_RETURN(const std::optional<uint64_t> earlier, model->store().FindRequest(key));
    if (earlier) return *earlier;
  }
  RETURN_IF_ERROR(Add(lock, std::move(contents), kFirstVersion, key));
  return kFirstVersion;
}

absl::Status Catalog::PrepareName(const std::string& name) {
  RETURN_IF_ERROR(CheckNewName(name));
  RETURN_IF_ERROR(ledger_.Flush());
  // A node that died during a delete may have left aliases behind.
  return ledger_.AliasesOf(name).empty() ? absl::OkStatus() : ledger_.RecordDelete({}, name);
}

absl::StatusOr<uint64_t> Catalog::CopyIn(const NameLocks::Lock& name,
                                         const kvstore::Handover::Fill& fill,
                                         std::optional<uint64_t> version,
                                         const kvstore::RequestKey& key) {
  if (version) RETURN_IF_ERROR(PrepareName(name.name()));
  return backend_->CopyIn(name.name(), fill, version, key);
}

absl::Status Catalog::Add(const NameLocks::Lock& name, kvstore::Contents contents, uint64_t version,
                          const kvstore::RequestKey& key) {
  RETURN_IF_ERROR(PrepareName(name.name()));
  return backend_->Create(name.name(), std::move(contents), version, key);
}

absl::StatusOr<bool> Catalog::FindDelete(const std::string& model, const kvstore::RequestKey& key) {
  ASSIGN_OR_RETURN(const std::optional<uint64_t> recorded, ledger_.FindRequest(key));
  if (recorded || key.id.empty()) return recorded.has_value();
  RETURN_IF_ERROR(kvstore::CheckName("model", model));
  ASSIGN_OR_RETURN(const auto cut_short, backend_->FinishDelete(model, key));
  if (!cut_short) return false;
  if (cut_short->fingerprint() != key.fingerprint) return kvstore::IdWasUsed(key.id);
  // A new model of that name keeps its aliases.
  RETURN_IF_ERROR(ledger_.RecordDelete(*cut_short, Get(model) == nullptr ? model : ""));
  return true;
}

absl::Status Catalog::Remove(const NameLocks::Lock& name, const kvstore::RequestKey& key) {
  ASSIGN_OR_RETURN(const std::shared_ptr<LiveModel> model, Find(name.name()));
  ASSIGN_OR_RETURN(const kvstore::Tombstone tombstone, model->store().Destroy(key));
  backend_->Destroyed(name.name());
  model->rounds().Tick(Rounds::Clock::now());  // This last tick ends every wait.
  Clear(tombstone, name.name());
  return absl::OkStatus();
}

absl::Status Catalog::RemovePath(const kvstore::Path& path, const kvstore::RequestKey& key) {
  ASSIGN_OR_RETURN(const kvstore::Tombstone tombstone,
                   kvstore::RenameToTombstone(directory_.files(), path, kvstore::Applied(key, 0)));
  Clear(tombstone);
  return absl::OkStatus();
}

void Catalog::RecordDelete(const kvstore::RequestKey& key) {
  ledger_.RecordDelete(kvstore::Applied(key, 0)).IgnoreError();
}

void Catalog::Clear(const kvstore::Tombstone& tombstone, const std::string& model) {
  absl::Status recorded = ledger_.RecordDelete(tombstone.request, model);
  // If this fails, the next start removes it.
  if (!tombstone.path.empty()) directory_.files().Remove(tombstone.path).IgnoreError();
  // If the disk was full, there may be room now.
  if (!recorded.ok()) recorded = ledger_.RecordDelete(tombstone.request, model);
  if (!recorded.ok())
    options_.warn("a delete is done, but not in the ledger: " + MessageOf(recorded));
}

absl::StatusOr<uint64_t> Catalog::SetAlias(const std::string& alias, const std::string& model,
                                           const kvstore::RequestKey& key) {
  RETURN_IF_ERROR(kvstore::CheckName("alias", alias));
  const NameLocks::Lock lock = Lock(alias);
  return ledger_.SetAlias(key, alias, model, [&]() -> absl::StatusOr<uint64_t> {
    if (Get(alias) != nullptr) {
      return AlreadyExists("{} is a model; choose another name for the alias", Quoted(alias));
    }
    ASSIGN_OR_RETURN(const std::shared_ptr<LiveModel> target, Find(model));
    ASSIGN_OR_RETURN(const kvstore::ReadView view, target->store().Read());
    return view.version();
  });
}

}  // namespace factord::engine
