// Reading whole parts of a model in Valkey: for a Fit, a stream or a checkpoint.

#include "kvstore/cluster/spooled_snapshot.h"
#include "kvstore/cluster/store.h"
#include "kvstore/file/checkpoint_writer.h"
#include "status/errors.h"
#include "status/text.h"

namespace factord::kvstore::cluster {

absl::Status ClusterStore::Inspect(const Needs& needs,
                                   const std::function<absl::Status(const Contents&)>& look) {
  Follower::Turn turn = follower_.TakeTurn();
  RETURN_IF_ERROR(AcquireLease().status());
  RETURN_IF_ERROR(follower_.CheckReadable());
  std::vector<ResidentPart::Key> keys;
  if (needs.history) {
    keys = {{PartNameOf(LinkSet::kHistory)},
            {PartNameOf(LinkSet::kGoals)},
            {PartNameOf(BlobSet::kEventPages)}};
  }
  if (needs.details) keys.push_back({PartNameOf(BlobSet::kDetails)});
  if (needs.tables) {
    ASSIGN_OR_RETURN(const auto tables, needs.tables(follower_.ViewBy(follower_.NewReader())));
    for (const std::string& table : tables) keys.push_back({table});
  }
  const std::string settings = follower_.state().settings();
  ASSIGN_OR_RETURN(const auto residents, follower_.Load(keys, turn));
  if (follower_.state().settings() != settings)
    return Aborted("model {} was changed while it was read", Quoted(name_));

  Contents contents = MetadataOf(follower_.state());
  for (const std::unique_ptr<ResidentPart>& resident : residents) {
    const std::string& part = resident->key().part;
    RETURN_IF_ERROR(CheckCount(part, PartOf(follower_.state(), part), resident->count()));
    if (resident->table() != nullptr) contents.PutTable(resident->table());
    if (const auto set = LinkSetIn(part)) contents.set_links(std::move(resident->links()), *set);
    if (const auto set = BlobSetIn(part)) contents.set_blobs(std::move(resident->blobs()), *set);
  }
  if (!keys.empty()) followed_when_inspected_ = follower_.followed();
  return look(contents);
}

absl::StatusOr<std::shared_ptr<RowStream>> ClusterStore::Stream(const ChooseTables& choose) {
  return SpooledSnapshot::Take(
      node_, follower_, [&](const State& /*state*/, const ReadView& view) { return choose(view); });
}

absl::StatusOr<Draft> ClusterStore::Copy(const Path& directory, const RequestKey& key,
                                         const ModelNames& names) {
  const auto all = [](const State& state, const ReadView& /*view*/) {
    std::vector<std::string> parts;
    for (const auto& [name, part] : state.parts()) {
      if (name != kCountsPart) parts.push_back(name);
    }
    return parts;
  };
  std::unique_lock upkeep(upkeep_mutex_);  // So that no refit of this node's comes between.
  ASSIGN_OR_RETURN(const std::shared_ptr<SpooledSnapshot> snapshot,
                   SpooledSnapshot::Take(node_, follower_, all));
  upkeep.unlock();

  const uint64_t version = snapshot->state().version();
  const Contents metadata = MetadataOf(snapshot->state());
  ASSIGN_OR_RETURN(const auto writer,
                   CheckpointWriter::Begin(node_.options.files, directory, metadata,
                                           Applied(key, version), names));
  RETURN_IF_ERROR(writer->Scan());
  while (true) {
    ASSIGN_OR_RETURN(const std::optional<WriteBatch> batch, snapshot->NextBatch());
    if (!batch) return writer->Finish(version);
    RETURN_IF_ERROR(writer->Append(*batch));
  }
}

}  // namespace factord::kvstore::cluster
