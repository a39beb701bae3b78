#include "kvstore/cluster/mend.h"

#include <absl/container/flat_hash_set.h>

#include <algorithm>

#include "status/errors.h"

namespace factord::kvstore::cluster {
namespace {

// What one shard lacks, as it is found by going back through the stream.
struct Lack {
  bool is_complete() const { return digest == found; }

  uint64_t found = 0;   // The shard's digest.
  uint64_t digest = 0;  // The digest that it should have had before the writes so far.
  absl::flat_hash_set<std::string> ids;
  Cells cells;
};

using Lacks = absl::flat_hash_map<Shard, Lack>;

// Takes in the next older write, and returns the number of lacks that it completes.
size_t AddOlderWrite(const Entry& entry, Lacks& lacks) {
  absl::flat_hash_set<Lack*> touched;
  for (const Cells& cells : entry.cells()) {
    for (const Cell& cell : Unpack(cells)) {
      const auto found = lacks.find(Shard::Of(cells.place(), cell.id));
      if (found == lacks.end() || found->second.is_complete()) continue;
      Lack& lack = found->second;
      touched.insert(&lack);
      if (lack.ids.insert(cell.id.ToString()).second) AddCell(cell, lack.cells);
    }
  }
  for (Lack* const lack : touched) lack->digest ^= DigestOf(entry);
  return std::ranges::count_if(touched, &Lack::is_complete);
}

}  // namespace

absl::StatusOr<bool> MendShards(std::span<const Mark> strays, const LocalCopy& local_copy,
                                const Head& head, const Shards& shards) {
  const State& state = local_copy.state();
  const Digests& digests = local_copy.overlay().digests();
  Lacks lacks;
  for (const Mark& mark : strays)
    lacks[mark.shard] = {mark.digest, digests.RunOf(mark.shard).back()};

  size_t open =
      std::ranges::count_if(lacks, [](const auto& lack) { return !lack.second.is_complete(); });
  uint64_t stamp = state.stamp();
  for (uint64_t last = state.version(); open > 0;) {
    const uint64_t first = last - std::min<uint64_t>(last, Head::kEntriesAtOnce - 1);
    ASSIGN_OR_RETURN(const std::vector<Entry> entries, head.ReadEntries(first, last));
    if (entries.empty()) return false;
    for (auto entry = entries.rbegin(); entry != entries.rend() && open > 0; ++entry, --last) {
      if (std::exchange(stamp, entry->previous()) != entry->state().stamp()) return false;
      open -= AddOlderWrite(*entry, lacks);
    }
  }

  std::vector<ShardUpdate> updates;
  for (const auto& [shard, lack] : lacks)
    updates.push_back({shard, {lack.found, digests.RunOf(shard).back()}, Unpack(lack.cells)});
  // A shard that does not take its update has been mended by another node meanwhile.
  RETURN_IF_ERROR(shards.Apply(updates, state.version()).status());
  return true;
}

}  // namespace factord::kvstore::cluster
