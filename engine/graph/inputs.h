#ifndef FACTORD_ENGINE_GRAPH_INPUTS_H_
#define FACTORD_ENGINE_GRAPH_INPUTS_H_

#include <absl/status/statusor.h>

#include <map>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "engine/graph/graph.h"
#include "kvstore/base/distinct_ids.h"
#include "kvstore/base/id_keeper.h"

namespace factord::engine {

inline constexpr size_t kMaxExamples = size_t{1} << 20;

// Whether one batch may have so many examples. A wide graph takes fewer than kMaxExamples.
absl::Status CheckBatchSize(const Graph& graph, size_t examples);

// A list of weighted ids for each example.
struct Bags {
  // Checks that the three fit together. With no weights, each is 1.
  static absl::StatusOr<Bags> Make(std::vector<kvstore::Id> ids, std::span<const uint32_t> sizes,
                                   std::span<const float> weights);

  size_t size() const { return offsets.size() - 1; }

  std::vector<kvstore::Id> ids;
  std::vector<float> weights;
  std::vector<size_t> offsets = {0};  // Bag i has the ids from offsets[i] up to offsets[i + 1].
};

// The named inputs of one batch. Borrows its matrices and the text of its ids.
class Inputs {
 public:
  using Ids = std::vector<kvstore::Id>;
  using Values = std::span<const float>;
  using Data = std::variant<Ids, Bags, Values>;
  using Named = std::map<std::string, Data, std::less<>>;

  // An error if the name is taken.
  absl::Status Add(std::string_view name, Data data);

  // Takes the place of any input of that name.
  void Set(const std::string& name, Data data) {
    distinct_.erase(name);
    data_.insert_or_assign(name, std::move(data));
  }

  // For a matrix that has no other owner. The result lasts as long as these inputs.
  Values Keep(std::vector<float> values);

  const Named& all() const { return data_; }

  // The key of the graph that they are for. Empty for the default one.
  const std::string& bucket() const { return bucket_; }
  void set_bucket(std::string key) { bucket_ = std::move(key); }

  // Each checks that the inputs are exactly what the graph needs, and returns the
  // number of examples. In scoring, an input with one entry goes with them all.
  absl::StatusOr<size_t> CheckForScoring(const Graph& graph) const;
  absl::StatusOr<size_t> CheckForTraining(const Graph& graph) const;

  // Empty if there is no such input of that type.
  std::span<const kvstore::Id> ids(std::string_view name) const;
  Values values(std::string_view name) const;

  // There must be such an input.
  const Bags& bags(std::string_view name) const { return std::get<Bags>(data_.find(name)->second); }

  // Some of the examples of a batch that has been checked for training. They borrow from here.
  Inputs Part(size_t begin, size_t size, size_t examples) const;

  // A copy that borrows only the text of its ids, and that from `keeper`.
  Inputs Copy(kvstore::IdKeeper& keeper) const;

  // Distinct(ids(name)), which is at hand if FindRepeats has run.
  kvstore::DistinctIds DistinctIds(std::string_view name) const;

  // Does ahead of time a part of training that needs no write turn.
  void FindRepeats();

 private:
  absl::StatusOr<size_t> Check(const Graph& graph, bool training) const;
  absl::StatusOr<size_t> CountEntries(const std::string& name, InputType type) const;
  absl::Status CheckBagSizes(const Graph& graph, size_t examples) const;

  Named data_;
  std::string bucket_;
  std::vector<std::shared_ptr<const std::vector<float>>> kept_;
  std::map<std::string, kvstore::DistinctIds, std::less<>> distinct_;
};

absl::Status CheckFinite(std::string_view field, std::span<const float> values);

}  // namespace factord::engine

#endif  // FACTORD_ENGINE_GRAPH_INPUTS_H_
