// Retriever, the interface through which top-K search reads a model.

#ifndef FACTORD_ENGINE_SEARCH_RETRIEVER_H_
#define FACTORD_ENGINE_SEARCH_RETRIEVER_H_

#include <absl/status/statusor.h>

#include <functional>
#include <optional>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "kvstore/table/table.h"

namespace factord::engine {

// Reasons are sought among so many of a user's items.
inline constexpr size_t kMaxItemsInReasons = 512;

// Why an item has its score.
struct Reasons {
  std::vector<std::pair<std::string_view, float>> parts;  // By signal. They add up to the score.
  std::vector<std::pair<kvstore::Id, float>> items;  // What each of the user's has done for it.
};

// The user's side of a score.
struct Query {
  std::vector<float> vector;
  float offset = 0;
  bool known = false;       // The model has learned something of the user.
  bool has_recent = false;  // It rests on a request's `recent` items, which Score is not given.

  // If set, it scores an item in place of Retriever::ScoreAt. The vector, the offset and the item's
  // bias must then give a bound on that score, with any lift, for all items but those of the
  // shortlist.
  std::function<float(kvstore::Slot, std::vector<float>& scratch)> score;
  std::vector<kvstore::Slot> shortlist;  // Sorted.

  // If set, it writes each slot's lift over a 0.
  std::function<void(std::span<float>)> find_lifts;

  // If set, it explains `score`. Otherwise a score has one part, and comes from the user's items
  // that are most like its item.
  std::function<absl::StatusOr<Reasons>(kvstore::Slot)> explain;
};

// Whom some lists are for.
struct Subjects {
  std::span<const kvstore::Id> users;   // None means one visitor.
  std::span<const kvstore::Id> recent;  // Oldest first.
  bool include_seen = false;
};

// Says whether a vector is all zeros. That happens to a new user and a new item that have met only
// each other.
bool IsZeroVector(std::span<const float> vector);

// What top-K needs of a model at one version: a score is the query's offset, plus the item's bias,
// plus the dot product of the query and the item's features.
//
// It computes on the host, and borrows from the view that it was opened on.
class Retriever {
 public:
  virtual ~Retriever() = default;

  // Returns the table with a row for each item that can be listed. With that of any table of
  // further features, its width is that of the queries.
  virtual const kvstore::Table& items() const = 0;
  virtual const kvstore::Table* more_features() const { return nullptr; }
  virtual size_t width() const = 0;

  // Returns the tables whose changes can raise a bias. If biases fade, they may fall at any write.
  virtual std::vector<const kvstore::Table*> BiasTables() const { return {}; }
  virtual bool biases_fade() const { return false; }

  // Reads the features of a slot of items() into `scratch`. By default they are its weights.
  virtual std::span<const float> FeaturesAt(kvstore::Slot slot, std::vector<float>& scratch) const;
  virtual float BiasAt(kvstore::Slot /*slot*/) const { return 0; }

  virtual absl::StatusOr<std::vector<Query>> QueriesOf(
      std::span<const kvstore::Id> users) const = 0;
  virtual Query QueryOfUnknownUser() const { return {std::vector<float>(width())}; }

  // Builds a query from the items that a visitor has looked at. Returns nothing if it cannot.
  virtual absl::StatusOr<std::optional<Query>> QueryOfVisitor(
      std::span<const kvstore::Id> /*recent*/) const {
    return std::nullopt;
  }

  // Returns a query for each list, or nothing for one that is to have the most popular items. By
  // default a known user has its own query, and any other that of the visitor.
  virtual absl::StatusOr<std::vector<std::optional<Query>>> QueriesFor(
      const Subjects& subjects) const;

  // Returns those of `ids` that have a row in items(), in order.
  std::vector<kvstore::Id> KnownAmong(std::span<const kvstore::Id> ids) const;

  // Returns the retriever whose features make items alike. It has the same items.
  virtual const Retriever& ForSimilarity() const { return *this; }

  // Adds what else makes items alike to the query for the cosines of the item in `slot`.
  virtual void AddToSimilarity(kvstore::Slot /*slot*/, Query& /*query*/) const {}

  // Returns what an explanation calls the dot product.
  virtual const char* signal_name() const { return "taste"; }

  // Says whether a visitor with one item gets what goes with it, and whether it has Trends.
  virtual bool knows_time() const { return false; }

  // Returns how far each slot's item is trending.
  virtual std::vector<float> Trends() const { return {}; }

  // Says whether its queries may have lifts, which take a pass over the items each.
  virtual bool matches_terms() const { return false; }

  // Says whether ScoreAt gives what Score does, bit for bit. If not, finalists are scored again.
  virtual bool IsExact() const { return false; }

  // Scores the item in `slot`, which is kNoSlot for an unknown item.
  virtual float ScoreAt(const Query& query, kvstore::Slot slot, std::vector<float>& scratch) const;
};

}  // namespace factord::engine

#endif  // FACTORD_ENGINE_SEARCH_RETRIEVER_H_
