#include "kvstore/cluster/digests.h"

#include <algorithm>

namespace factord::kvstore::cluster {

Digests::Digests(const storage::v1::Digests& stored) {
  for (const storage::v1::Digest& digest : stored.digests())
    runs_[{digest.place(), digest.shard()}] = {Step{0, digest.value()}};
}

void Digests::Add(const Shard& shard, uint64_t version, uint64_t digest_of_write) {
  auto& run = runs_[shard];
  if (run.empty()) run.emplace_back();
  run.push_back({version, run.back().digest ^ digest_of_write});
}

void Digests::DropBefore(uint64_t version) {
  for (auto& [shard, run] : runs_) {
    const auto later = std::ranges::upper_bound(run, version, {}, &Step::version);
    if (later - run.begin() <= 1) continue;
    run.erase(run.begin(), later - 1);
    run.shrink_to_fit();
  }
}

bool Digests::Has(const Shard& shard, uint64_t digest) const {
  const auto found = runs_.find(shard);
  if (found == runs_.end()) return digest == 0;
  return std::ranges::find(found->second, digest, &Step::digest) != found->second.end();
}

std::vector<uint64_t> Digests::RunOf(const Shard& shard) const {
  const auto found = runs_.find(shard);
  if (found == runs_.end()) return {0};
  std::vector<uint64_t> digests(found->second.size());
  std::ranges::transform(found->second, digests.begin(), &Step::digest);
  return digests;
}

storage::v1::Digests Digests::Latest(std::optional<uint64_t> place) const {
  storage::v1::Digests stored;
  for (const auto& [shard, run] : runs_) {
    if (shard.place != place.value_or(shard.place)) continue;
    storage::v1::Digest& digest = *stored.add_digests();
    digest.set_place(shard.place);
    digest.set_shard(shard.number);
    digest.set_value(run.back().digest);
  }
  return stored;
}

}  // namespace factord::kvstore::cluster
