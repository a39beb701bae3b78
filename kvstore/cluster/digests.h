#ifndef FACTORD_KVSTORE_CLUSTER_DIGESTS_H_
#define FACTORD_KVSTORE_CLUSTER_DIGESTS_H_

#include <absl/container/flat_hash_map.h>
#include <absl/container/inlined_vector.h>

#include <bitset>
#include <cstdint>
#include <optional>
#include <vector>

#include "kvstore/cluster/cells.h"

namespace factord::kvstore::cluster {

inline constexpr size_t kShards = 1024;

// One of the hashes that hold the cells of a part.
struct Shard {
  // Stored data depends on this, so it must never change.
  static Shard Of(uint64_t place, Id id) { return {place, id.Hash(0x5ba4d5) % kShards}; }

  friend bool operator==(const Shard& a, const Shard& b) = default;

  template <typename Hash>
  friend Hash AbslHashValue(Hash hash, const Shard& shard) {
    return Hash::combine(std::move(hash), shard.place + shard.number);
  }

  uint64_t place = 0;
  size_t number = 0;
};

// Returns what a write adds to the digests. Format 1 has none.
inline uint64_t DigestOf(const Entry& entry) {
  return entry.state().format() == 1 ? 0 : entry.state().stamp();
}

// What a model's shards should hold, over a run of versions.
//
// A shard's digest is the exclusive or of the stamps of all writes that have touched it, and is
// stored with its cells. So it shows a write that the shard lacks, and one that it should not have.
class Digests {
 public:
  Digests() = default;
  explicit Digests(const storage::v1::Digests& stored);

  // Extends the run by a write, which touches these shards of one place.
  void Add(const Entry& entry, uint64_t place, const std::bitset<kShards>& touched);
  // Makes the run begin at `version`.
  void DropBefore(uint64_t version);

  // Says whether the shard has that digest at some version of the run.
  bool Has(const Shard& shard, uint64_t digest) const;
  // Returns the digests that the shard has in the run, oldest first. There is at least one.
  std::vector<uint64_t> RunOf(const Shard& shard) const;
  // Returns the digests at the last version, of all places or of one.
  storage::v1::Digests Latest(std::optional<uint64_t> only_place = {}) const;

 private:
  struct Step {
    uint64_t version = 0;
    uint64_t digest = 0;
  };

  using Run = absl::InlinedVector<Step, 1>;

  std::vector<Run>& RunsOf(uint64_t place);

  absl::flat_hash_map<uint64_t, std::vector<Run>> runs_;  // By place. Any other has only zeros.
};

}  // namespace factord::kvstore::cluster

#endif  // FACTORD_KVSTORE_CLUSTER_DIGESTS_H_
