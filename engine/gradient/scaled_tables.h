#ifndef FACTORD_ENGINE_GRADIENT_SCALED_TABLES_H_
#define FACTORD_ENGINE_GRADIENT_SCALED_TABLES_H_

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "engine/gradient/scales.h"
#include "kvstore/table/remote.h"

namespace factord::engine {

// A live model's tables in the units of units.h, with the steps that have been taken on them so
// far. The model itself stays as it is. A row that it lacks starts as its initial value, in these
// units.
//
// Weights do not decay, and rows that have no optimizer state are seeded with some.
//
// It borrows the view and the spec, and must be owned by a shared_ptr.
class ScaledTables final : public kvstore::Remote,
                           public std::enable_shared_from_this<ScaledTables> {
 public:
  ScaledTables(const kvstore::ReadView& model, const v1::ModelSpec& spec, Scales scales)
      : model_(model), spec_(spec), scales_(std::move(scales)) {}

  // Returns a view whose optimizers multiply each gradient by `weight`. It is valid until the next
  // call.
  absl::StatusOr<kvstore::ReadView> View(double weight);

  // Stores the rows that a step on such a view produced.
  void Apply(std::vector<kvstore::RowUpdate> updates);

  // Converts such rows to the model's own units.
  kvstore::RowUpdate InOwnUnits(kvstore::RowUpdate rows) const;

  // Returns all the rows that have changed, in the model's own units.
  std::vector<kvstore::RowUpdate> TakeChanges();

  absl::Status ReadRows(const kvstore::Table& table, std::span<const kvstore::Id> ids,
                        size_t columns, std::span<float> out,
                        std::span<kvstore::Slot> slots) override;

 private:
  struct Changed {
    // Returns null if the row has not changed.
    float* Find(kvstore::Id id, size_t record_width);

    kvstore::RowUpdate rows;
    kvstore::IdMap<size_t> places;  // Filled when first needed, since most calls take one step.
  };

  void Foresee(std::function<std::vector<kvstore::TableIds>()> /*rows*/) override {}
  // A step reads only rows.
  absl::StatusOr<kvstore::TableIds> FindExpired(const kvstore::Table& /*table*/,
                                                int64_t /*oldest_kept*/,
                                                uint64_t& /*cursor*/) override {
    return OnlyRows();
  }
  absl::StatusOr<const kvstore::PairTable*> LinksOf(
      kvstore::LinkSet /*set*/, std::span<const kvstore::Id> /*sources*/,
      std::span<const kvstore::Id> /*targets*/) override {
    return OnlyRows();
  }
  absl::StatusOr<std::vector<std::string_view>> ReadEventPages(
      std::span<const kvstore::Id> /*ids*/) override {
    return OnlyRows();
  }
  absl::StatusOr<const kvstore::Table*> BorrowTable(const std::string& /*name*/,
                                                    bool /*sample*/) override {
    return OnlyRows();
  }
  absl::StatusOr<const kvstore::BlobTable*> BorrowBlobs() override { return OnlyRows(); }
  absl::StatusOr<const kvstore::PairTable*> BorrowPopularity() override { return OnlyRows(); }
  kvstore::Sizes sizes() const override { return {}; }
  static absl::Status OnlyRows() { return absl::InternalError("scaled tables have only rows"); }

  const kvstore::ReadView& model_;
  const v1::ModelSpec& spec_;
  const Scales scales_;
  kvstore::Contents described_;  // The tables' settings, with no rows.
  std::map<std::string, Changed, std::less<>> changed_;
};

}  // namespace factord::engine

#endif  // FACTORD_ENGINE_GRADIENT_SCALED_TABLES_H_
