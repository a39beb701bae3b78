// A sparse matrix by id, which holds a model's history. Each of its entries is a link.

#ifndef FACTORD_KVSTORE_TABLE_PAIR_TABLE_H_
#define FACTORD_KVSTORE_TABLE_PAIR_TABLE_H_

#include <absl/container/flat_hash_map.h>

#include <cmath>
#include <deque>
#include <optional>
#include <span>
#include <vector>

#include "kvstore/table/id_index.h"

namespace factord::kvstore {

struct Link {
  Id source;
  Id target;
  float value = 0;
  bool removed = false;  // In a write, takes the link away.
};

// Maps pairs of ids to floats, such as who gave which rating to what. An id is kept for only
// as long as it has a link.
//
// Const methods may run together. The ids in their results last until the next write.
class PairTable {
 public:
  // The links of one source, by slot of targets(). Their order differs between processes.
  using Edges = absl::flat_hash_map<Slot, float>;

  enum class Repeats { kReplace, kAdd };

  // Adds two values as kAdd does. Values that cancel except for rounding give 0.
  static float Sum(float total, float more) {
    const float sum = total + more;
    return std::abs(sum) <= 1e-5F * std::abs(more) ? 0 : sum;
  }

  size_t size() const { return size_; }
  size_t bytes() const;
  const IdIndex& sources() const { return sources_; }
  const IdIndex& targets() const { return targets_; }

  // Returns the links of a source. The slot may be a free one.
  const Edges& EdgesFrom(Slot source) const { return edges_[source]; }
  std::span<const uint32_t> counts_by_target() const { return counts_; }

  std::optional<float> Find(Id source, Id target) const;
  size_t CountFrom(Id source) const;
  size_t CountTo(Id target) const;

  // Returns the links from `source`, in order of target slot.
  std::vector<Link> From(Id source) const;

  // Returns the links to `targets`. It scans every source.
  std::vector<Link> To(std::span<const Id> targets) const;

  // Estimates how much more memory the table would take with `link` written.
  size_t GrowthOf(const Link& link) const;

  // Adds, changes or removes links, in order. If it removes any, no id may borrow from here.
  void Write(std::span<const Link> links, Repeats repeats = Repeats::kReplace);

  // Sets a target's count of links, in a table that holds only counts and no sources.
  void SetCount(Id target, uint32_t count);

  // Adds the links of `other` whose pairs are absent here.
  void AddMissing(const PairTable& other);

  // These work as those of IdIndex do. A target keeps its slot, since any source may name it.
  void Compact();
  bool IsCompact() const { return sources_.IsCompact() && targets_.IsTrim(); }

 private:
  void Put(std::span<const Link> links, Repeats repeats);
  void Remove(const Link& link);

  IdIndex sources_;
  IdIndex targets_;
  std::deque<Edges> edges_;       // By source slot.
  std::vector<uint32_t> counts_;  // By target slot.
  size_t size_ = 0;
};

}  // namespace factord::kvstore

#endif  // FACTORD_KVSTORE_TABLE_PAIR_TABLE_H_
