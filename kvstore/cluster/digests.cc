#include "kvstore/cluster/digests.h"

#include <algorithm>

namespace factord::kvstore::cluster {

Digests::Digests(const storage::v1::Digests& stored) {
  for (const storage::v1::Digest& digest : stored.digests())
    RunsOf(digest.place())[digest.shard() % kShards].front().digest = digest.value();
}

std::vector<Digests::Run>& Digests::RunsOf(uint64_t place) {
  return runs_.try_emplace(place, kShards, Run(1)).first->second;
}

void Digests::Add(const Entry& entry, uint64_t place, const std::bitset<kShards>& touched) {
  std::vector<Run>& runs = RunsOf(place);
  const Step write{entry.state().version(), DigestOf(entry)};
  for (size_t number = 0; number < kShards; ++number) {
    if (touched[number])
      runs[number].push_back({write.version, runs[number].back().digest ^ write.digest});
  }
}

void Digests::DropBefore(uint64_t version) {
  for (auto& [place, runs] : runs_) {
    for (Run& run : runs) {
      if (run.size() == 1) continue;
      run.erase(run.begin(), std::ranges::upper_bound(run, version, {}, &Step::version) - 1);
      if (run.size() == 1) run.shrink_to_fit();
    }
  }
}

bool Digests::Has(const Shard& shard, uint64_t digest) const {
  const auto found = runs_.find(shard.place);
  if (found == runs_.end()) return digest == 0;
  const Run& run = found->second[shard.number];
  return std::ranges::find(run, digest, &Step::digest) != run.end();
}

std::vector<uint64_t> Digests::RunOf(const Shard& shard) const {
  const auto found = runs_.find(shard.place);
  if (found == runs_.end()) return {0};
  const Run& run = found->second[shard.number];
  std::vector<uint64_t> digests(run.size());
  std::ranges::transform(run, digests.begin(), &Step::digest);
  return digests;
}

storage::v1::Digests Digests::Latest(std::optional<uint64_t> only_place) const {
  storage::v1::Digests stored;
  for (const auto& [place, runs] : runs_) {
    if (place != only_place.value_or(place)) continue;
    for (size_t number = 0; number < kShards; ++number) {
      if (runs[number].back().digest == 0) continue;
      storage::v1::Digest& digest = *stored.add_digests();
      digest.set_place(place);
      digest.set_shard(number);
      digest.set_value(runs[number].back().digest);
    }
  }
  return stored;
}

}  // namespace factord::kvstore::cluster
