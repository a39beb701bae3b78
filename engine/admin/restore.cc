#include "engine/admin/restore.h"

#include <absl/cleanup/cleanup.h>

#include "engine/catalog/checkpoints.h"
#include "engine/catalog/forgotten.h"
#include "engine/data/statistics.h"
#include "engine/kinds/registry.h"
#include "engine/kinds/spec.h"
#include "engine/model/items.h"
#include "kvstore/base/name.h"
#include "kvstore/file/checkpoint.h"
#include "status/errors.h"

namespace factord::engine {
namespace {

using kvstore::CheckpointReader;
using kvstore::Contents;

constexpr const char* kUploaded = "the uploaded file";

struct Restore {
  std::string model;
  std::optional<v1::Placement> placement;
  bool fork = false;  // The model must be new.
  bool in_place = false;
  kvstore::RequestKey key;
  std::string erasures_from;      // The model whose Forgets apply to the contents, if any.
  std::string details_from;       // The model whose details stay, if any.
  bool keeps_only_those = false;  // An item that has none there loses the checkpoint's.

  // These two are there if their model is, and can be read.
  std::optional<v1::ModelSpec> live;
  std::optional<kvstore::BlobTable> live_details;
};

// Where the new contents come from. They are either loaded whole, or copied in a batch at a time.
struct Source {
  size_t bytes = 0;      // The memory that loading them takes.
  uint64_t version = 0;  // The version that they had.
  std::function<absl::StatusOr<Contents>(kvstore::MemoryCharge&)> load;
  std::function<absl::StatusOr<std::string>()> verify;  // As CheckpointReader's; for in_place.
  std::function<absl::Status(const kvstore::Handover::Apply&)> copy_in;
  std::vector<std::shared_ptr<const Erasure>> erasures;
  kvstore::ModelNames names;  // Those that the model had.
};

// Chooses how to read a checkpoint. A cluster copies it in, since it need not fit in this node. One
// with ids to erase is loaded if it does fit, so that those are never written and ALS can solve
// without them.
absl::StatusOr<Source> SourceOf(const Catalog& catalog, const kvstore::File& file,
                                const std::string& erasures_from, const std::string& name = {}) {
  ASSIGN_OR_RETURN(const CheckpointReader checkpoint, CheckpointReader::Open(file, name));
  const storage::v1::Header& header = checkpoint.header();
  Source source{.version = header.version(),
                .names = {header.model(), {header.aliases().begin(), header.aliases().end()}}};
  if (!erasures_from.empty()) {
    ASSIGN_OR_RETURN(source.erasures,
                     Forgotten(catalog.directory(), erasures_from).Since(checkpoint));
  }
  if (catalog.backend().holds_more_than_memory() &&
      (source.erasures.empty() || !catalog.memory().HasRoom(checkpoint.header().memory_bytes()))) {
    source.copy_in = [checkpoint](const auto& apply) { return checkpoint.ForEach(apply); };
    return source;
  }
  source.bytes = checkpoint.header().memory_bytes();
  source.load = [checkpoint](kvstore::MemoryCharge& charge) { return checkpoint.Load(&charge); };
  source.verify = [checkpoint] { return checkpoint.Verify(); };
  return source;
}

// Binds the restored spec. Where and how durably a model runs stays as the operator last set it.
absl::StatusOr<std::shared_ptr<const Learner>> BindRestored(const std::string& settings,
                                                            const Restore& restore) {
  ASSIGN_OR_RETURN(v1::ModelSpec spec, ParseSettings(settings));
  if (restore.live) {
    spec.clear_durability();
    if (restore.live->has_durability()) spec.set_durability(restore.live->durability());
  }
  if (HasGraph(spec)) {
    *spec.mutable_placement() =
        restore.placement.value_or(restore.live.value_or(v1::ModelSpec()).placement());
  }
  ASSIGN_OR_RETURN(spec, ResolveSpec(std::move(spec)));
  if (restore.placement || !restore.live) return Bind(spec);
  return Within("the live model's placement does not suit it; give one, as with --place",
                Bind(spec));
}

// Checks the new contents, and returns the write that gives them their settings.
absl::StatusOr<kvstore::WriteBatch> LastWrite(const kvstore::ReadView& view,
                                              const Restore& restore) {
  ASSIGN_OR_RETURN(const auto learner, BindRestored(view.settings(), restore));
  RETURN_IF_ERROR(learner->CheckTables(view));
  RETURN_IF_ERROR(ReadStatistics(view).status());
  return kvstore::WriteBatch{.settings = learner->spec().SerializeAsString()};
}

// Gives the new contents the live details in place of those that they have `stored`. A large
// catalogue takes several writes.
absl::Status KeepLiveDetails(const kvstore::ReadView& view, const kvstore::BlobTable& stored,
                             const Restore& restore, const kvstore::Handover::Apply& apply) {
  constexpr size_t kItemsAtOnce = 4096;
  ASSIGN_OR_RETURN(const v1::ModelSpec spec, ParseSettings(view.settings()));
  if (!restore.live_details || !HasGraph(spec)) return absl::OkStatus();
  ASSIGN_OR_RETURN(const auto learner, BindStored(spec));
  kvstore::IdKeeper ids;
  const std::vector<kvstore::Blob> blobs =
      CopiedDetails(stored, *restore.live_details, restore.keeps_only_those, ids);
  for (size_t first = 0; first < blobs.size(); first += kItemsAtOnce) {
    const auto some = std::span(blobs).subspan(first, std::min(kItemsAtOnce, blobs.size() - first));
    kvstore::WriteBatch batch{.blobs = {some.begin(), some.end()}};
    RETURN_IF_ERROR(learner->LearnDetails(view, stored, batch));
    RETURN_IF_ERROR(apply(batch));
  }
  return absl::OkStatus();
}

bool IsUntrained(const LiveModel& model) {
  const absl::StatusOr<kvstore::ReadView> view = model.store().Read();
  return view.ok() && ReadStatistics(*view).value_or(Statistics()).labels().count() == 0;
}

absl::Status ReadLiveDetails(const Catalog& catalog, Restore& restore) {
  const auto model = catalog.Find(restore.details_from);
  if (!model.ok()) return absl::OkStatus();
  absl::StatusOr<kvstore::BlobTable> details = DetailsOf(**model);
  if (absl::IsUnavailable(details.status())) return details.status();
  // A restore is there to mend a model that cannot be read, or that has been made anew.
  if (!details.ok() || (details->size() == 0 && IsUntrained(**model))) return absl::OkStatus();
  restore.live_details = *std::move(details);
  return absl::OkStatus();
}

absl::StatusOr<Contents> Load(const Source& source, const Restore& restore,
                              kvstore::MemoryCharge& charge) {
  ASSIGN_OR_RETURN(Contents contents, source.load(charge));
  ASSIGN_OR_RETURN(const kvstore::WriteBatch last, LastWrite(kvstore::ReadView(contents), restore));
  RETURN_IF_ERROR(contents.Apply(last));
  for (const auto& erasure : source.erasures) {
    ASSIGN_OR_RETURN(const v1::ModelSpec spec, ParseSettings(contents.settings()));
    ASSIGN_OR_RETURN(const auto learner, BindStored(spec));
    ASSIGN_OR_RETURN(const auto batch, erasure->Prepare(*learner, kvstore::ReadView(contents)));
    RETURN_IF_ERROR(contents.Apply(batch));
  }
  RETURN_IF_ERROR(
      KeepLiveDetails(kvstore::ReadView(contents), contents.blobs(), restore,
                      [&](const kvstore::WriteBatch& batch) { return contents.Apply(batch); }));
  return contents;
}

kvstore::Handover::Fill FillFrom(const Source& source, const Restore& restore) {
  return [&](const kvstore::ReadView& view, const kvstore::Handover::Apply& apply) {
    kvstore::BlobTable stored;  // This view cannot give them.
    const auto apply_and_note = [&](const kvstore::WriteBatch& batch) {
      if (restore.live_details) stored.Write(batch.blobs);
      return apply(batch);
    };
    RETURN_IF_ERROR(source.copy_in(apply_and_note));
    ASSIGN_OR_RETURN(const kvstore::WriteBatch last, LastWrite(view, restore));
    for (const auto& erasure : source.erasures) {
      ASSIGN_OR_RETURN(const v1::ModelSpec spec, ParseSettings(view.settings()));
      ASSIGN_OR_RETURN(const kvstore::WriteBatch batch, erasure->Remove(spec, view));
      RETURN_IF_ERROR(apply_and_note(batch));
    }
    RETURN_IF_ERROR(KeepLiveDetails(view, stored, restore, apply));
    return apply(last);
  };
}

absl::StatusOr<uint64_t> RollBack(Catalog& catalog, const NameLocks::Lock& name, LiveModel& model,
                                  const Source& source, Restore& restore) {
  model.set_restoring(true);
  const absl::Cleanup end = [&] { model.set_restoring(false); };
  size_t live_bytes = 0;
  const absl::Status readable = model.store().Inspect({}, [&](const Contents& live) {
    live_bytes = live.bytes();
    ASSIGN_OR_RETURN(restore.live, ParseSettings(live.settings()));
    return absl::OkStatus();
  });
  if (!absl::IsDataLoss(readable)) RETURN_IF_ERROR(readable);
  RETURN_IF_ERROR(ReadLiveDetails(catalog, restore));

  if (source.copy_in)
    return catalog.CopyIn(name, FillFrom(source, restore), std::nullopt, restore.key);

  const size_t needed = source.bytes;
  kvstore::MemoryCharge charge(catalog.memory());
  if (!restore.in_place) {
    RETURN_IF_ERROR(Within("the checkpoint is loaded beside the model, unless in_place is set",
                           charge.RaiseTo(needed)));
    ASSIGN_OR_RETURN(Contents contents, Load(source, restore, charge));
    return model.store().Replace(restore.key, std::move(contents), {});
  }
  RETURN_IF_ERROR(catalog.memory().CheckRoom(needed - std::min(needed, live_bytes)));
  ASSIGN_OR_RETURN(const std::string settings, source.verify());
  RETURN_IF_ERROR(BindRestored(settings, restore).status());
  return model.store().ReplaceInPlace(restore.key, [&] {
    charge.Set(needed);
    return Load(source, restore, charge);
  });
}

absl::StatusOr<uint64_t> AddNew(Catalog& catalog, const NameLocks::Lock& name, const Source& source,
                                Restore& restore) {
  RETURN_IF_ERROR(catalog.CheckNewName(name.name()));
  RETURN_IF_ERROR(ReadLiveDetails(catalog, restore));
  const uint64_t version = std::max(source.version, catalog.ledger().highest_deleted_version()) + 1;
  if (source.copy_in) {
    RETURN_IF_ERROR(catalog.CopyIn(name, FillFrom(source, restore), version, restore.key).status());
    return version;
  }
  kvstore::MemoryCharge charge(catalog.memory());
  ASSIGN_OR_RETURN(Contents contents, Load(source, restore, charge));
  RETURN_IF_ERROR(catalog.Add(name, std::move(contents), version, restore.key));
  return version;
}

// A model that comes back under its own name gets back those of its aliases whose names are free.
absl::Status BringBackAliases(Catalog& catalog, const std::string& model,
                              const kvstore::ModelNames& names) {
  if (names.model != model) return absl::OkStatus();
  for (const std::string& alias : names.aliases) {
    if (!absl::IsNotFound(catalog.Resolve(alias).status())) continue;
    RETURN_IF_ERROR(Within("the model is back, but not its alias " + Quoted(alias),
                           catalog.SetAlias(alias, model).status()));
  }
  return absl::OkStatus();
}

// The file may be gone when the request comes again, so it is opened only if needed.
absl::StatusOr<uint64_t> Run(Catalog& catalog, Jobs& jobs, Restore restore,
                             const std::function<absl::StatusOr<Source>(const Restore&)>& open) {
  const NameLocks::Lock name = catalog.Lock(restore.model);
  const absl::StatusOr<std::shared_ptr<LiveModel>> model = catalog.Find(restore.model);
  if (model.ok()) {
    ASSIGN_OR_RETURN(const auto earlier, (*model)->store().FindRequest(restore.key));
    if (earlier) return *earlier;
  } else if (!absl::IsNotFound(model.status())) {
    return model.status();
  }
  const NameLocks::Lock no_forget = catalog.Lock(
      ForgottenLock(restore.erasures_from.empty() ? restore.model : restore.erasures_from));
  ASSIGN_OR_RETURN(const Source source, open(restore));
  ASSIGN_OR_RETURN(const uint64_t version, model.ok() && !restore.fork
                                               ? RollBack(catalog, name, **model, source, restore)
                                               : AddNew(catalog, name, source, restore));
  jobs.CancelFitOf(restore.model);
  if (!model.ok()) RETURN_IF_ERROR(BringBackAliases(catalog, restore.model, source.names));
  return version;
}

template <typename Request>
std::optional<v1::Placement> PlacementOf(const Request& request) {
  return request.has_placement() ? std::optional(request.placement()) : std::nullopt;
}

}  // namespace

absl::StatusOr<uint64_t> RestoreCheckpoint(Catalog& catalog, Jobs& jobs,
                                           const v1::RestoreCheckpointRequest& request,
                                           const kvstore::RequestKey& key) {
  const bool fork = !request.into().empty() && request.into() != request.model();
  if (fork && request.in_place()) {
    return InvalidArgument("in_place is for a rollback; leave out either it or into");
  }
  std::unique_ptr<kvstore::File> file;
  const auto open = [&](const Restore& restore) -> absl::StatusOr<Source> {
    ASSIGN_OR_RETURN(file, OpenCheckpoint(catalog, request.model(), request.name()));
    return SourceOf(catalog, *file, restore.erasures_from);
  };
  const std::string& target = fork ? request.into() : request.model();
  RETURN_IF_ERROR(kvstore::CheckName(fork ? "into" : "model", target));
  return Run(catalog, jobs,
             {target, PlacementOf(request), fork, request.in_place(), key,
              request.with_forgotten() ? "" : request.model(),
              request.with_details() ? "" : request.model(), !request.with_forgotten()},
             open);
}

absl::Status CheckImport(const Catalog& catalog, const kvstore::File& file) {
  ASSIGN_OR_RETURN(const Source source, SourceOf(catalog, file, /*erasures_from=*/"", kUploaded));
  if (source.bytes <= catalog.memory().limit()) return absl::OkStatus();
  return catalog.memory().CheckRoom(source.bytes);
}

absl::StatusOr<uint64_t> ImportCheckpoint(Catalog& catalog, Jobs& jobs,
                                          const v1::UploadHeader& header, const kvstore::File& file,
                                          const kvstore::RequestKey& key) {
  return Run(catalog, jobs,
             {.model = header.model(),
              .placement = PlacementOf(header),
              .key = key,
              .erasures_from = header.with_forgotten() ? "" : header.model(),
              .details_from = header.with_details() ? "" : header.model()},
             [&](const Restore& restore) {
               return SourceOf(catalog, file, restore.erasures_from, kUploaded);
             });
}

absl::StatusOr<uint64_t> ImportBuiltModel(Catalog& catalog, Jobs& jobs,
                                          const v1::UploadHeader& header, ModelBuilder builder,
                                          const kvstore::RequestKey& key) {
  const auto placement =
      header.has_placement() ? PlacementOf(header) : PlacementOf(header.description().spec());
  const auto load = [&](kvstore::MemoryCharge& /*charge*/) { return builder.Take(); };
  return Run(catalog, jobs,
             {.model = header.model(),
              .placement = placement,
              .key = key,
              .details_from = header.with_details() ? "" : header.model()},
             [&](const Restore& /*restore*/) { return Source{.load = load}; });
}

}  // namespace factord::engine
