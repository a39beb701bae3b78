// Finding what Valkey has lost of a model, and mending it or marking it as damaged.

#include <algorithm>

#include "kvstore/cluster/follower.h"
#include "kvstore/cluster/mend.h"
#include "status/errors.h"
#include "status/text.h"

namespace factord::kvstore::cluster {

// Returns the marks that the local copy does not expect.
absl::StatusOr<std::vector<Mark>> Follower::FindStrays(Confirm confirm) const {
  std::vector<Mark> strays;
  for (const auto& [name, part] : state().parts()) {
    ASSIGN_OR_RETURN(const std::vector<Mark> marks,
                     node_.shards.ReadMarks(part.place(), kShards, confirm));
    std::ranges::copy_if(marks, std::back_inserter(strays), [this](const Mark& mark) {
      return mark.version > state().version() ||
             !local_copy_.overlay().digests().Has(mark.shard, mark.digest);
    });
  }
  return strays;
}

// The damaged state has the highest version that is known, so a restore repeats none.
absl::Status Follower::MarkDamaged(const State& head, uint64_t newest, std::string_view cause) {
  State damaged = head.version() > 0 ? head : state();
  damaged.set_format(kClusterFormat);
  damaged.set_stamp(NewStamp());
  damaged.set_version(std::max({head.version(), state().version(), newest}));
  damaged.set_serial(std::max(SerialAfter(head), SerialAfter(state())));
  RETURN_IF_ERROR(head_.MarkDamaged(head.generation(), damaged));
  node_.options.warn(fmt::format(
      "Valkey has lost writes of model {}, which had reached version {}: {}; restore a checkpoint",
      Quoted(name_), damaged.version(), cause));
  return absl::OkStatus();
}

absl::Status Follower::Audit() {
  const uint64_t primaries = node_.valkey.IdOfPrimaries();
  for (Confirm confirm = Confirm::kNo; CheckReadable().ok(); confirm = Confirm::kDurable) {
    const uint64_t generation = state().generation();
    absl::StatusOr<std::vector<Mark>> found = FindStrays(confirm);
    if (!found.ok() && confirm == Confirm::kDurable) {
      return Unavailable("Valkey has old rows of model {}, and cannot be mended yet: {}",
                         Quoted(name_), MessageOf(found.status()));
    }
    ASSIGN_OR_RETURN(std::vector<Mark> strays, std::move(found));
    uint64_t newest = 0;
    for (const Mark& mark : strays) newest = std::max(newest, mark.version);
    // Those that are ahead are right if the stream has come as far.
    std::erase_if(strays, [this](const Mark& mark) { return mark.version > state().version(); });
    RETURN_IF_ERROR(Reach(newest));
    const bool stream_is_behind = state().version() < newest;
    if (state().generation() != generation || damaged_ || (strays.empty() && !stream_is_behind))
      break;

    // A deposed primary also seems to have lost writes, but its replicas confirm nothing.
    if (confirm == Confirm::kNo) continue;
    ASSIGN_OR_RETURN(const bool mended, stream_is_behind
                                            ? false
                                            : MendShards(strays, local_copy_, head_, node_.shards));
    if (mended) {
      node_.options.warn(
          fmt::format("Valkey had lost writes of model {} in {} of its shards, which are mended "
                      "from the stream",
                      Quoted(name_), strays.size()));
      break;
    }
    RETURN_IF_ERROR(MarkDamaged(state(), newest,
                                stream_is_behind ? "its stream is behind its rows"
                                                 : "some rows are older than they should be"));
    RETURN_IF_ERROR(Sync().status());
  }
  audited_ = primaries;
  return absl::OkStatus();
}

absl::Status Follower::Reconcile(const Reader::Miss& miss) {
  const auto is_resolved = [&] {
    return state().generation() != miss.generation ||
           (miss.stray &&
            local_copy_.overlay().digests().Has(miss.stray->shard, miss.stray->digest));
  };
  if (!is_resolved()) RETURN_IF_ERROR(Sync().status());
  return is_resolved() ? absl::OkStatus() : Audit();
}

}  // namespace factord::kvstore::cluster
