#ifndef FACTORD_KVSTORE_TABLE_READ_VIEW_H_
#define FACTORD_KVSTORE_TABLE_READ_VIEW_H_

#include <absl/status/statusor.h>

#include <memory>
#include <shared_mutex>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "kvstore/table/contents.h"
#include "kvstore/table/remote.h"

namespace factord::kvstore {

// A model's contents at exactly one version. Rows are copied out, in
// batches, so that callers do not depend on where they live.
//
// A view from a store holds up the next write: keep it briefly. The pointers that it gives last
// as long as it does.
class ReadView {
 public:
  // Without a `lock`, the caller keeps the contents from changing. With a `remote`, they hold
  // only the settings, the statistics and the descriptions of the tables.
  explicit ReadView(const Contents& contents, uint64_t version = 0, uint64_t first_version = 0,
                    std::shared_lock<std::shared_mutex> lock = {},
                    std::shared_ptr<Remote> remote = {})
      : contents_(contents),
        version_(version),
        first_version_(first_version),
        lock_(std::move(lock)),
        remote_(std::move(remote)) {}

  uint64_t version() const { return version_; }

  // Returns whether only writes lie between that version and this one: no restore, import or Fit.
  bool Continues(uint64_t version) const {
    return version >= first_version_ && version <= version_;
  }

  uint64_t round() const { return contents_.round(); }
  const std::string& settings() const { return contents_.settings(); }
  const std::string& statistics() const { return contents_.statistics(); }
  Sizes sizes() const;

  // Returns the same view without its lock, for a callee that would release it.
  ReadView Borrow() const { return ReadView(contents_, version_, first_version_, {}, remote_); }

  // These three are for scans and the caches that they use, which alone read in place. What they
  // borrow has to fit in this process. A table may have only its weights, and the links only their
  // number and counts by target.
  absl::StatusOr<const Table*> BorrowTable(std::string_view name) const;
  absl::StatusOr<const BlobTable*> BorrowBlobs() const;
  absl::StatusOr<const PairTable*> BorrowPopularity() const;

  // Works as BorrowTable for a table that need not fit. The result may have only a random share of
  // the rows.
  absl::StatusOr<const Table*> BorrowSample(std::string_view name) const;

  // Returns a table with at least the links from `sources` and to `targets`. Naming any target
  // costs a scan of all links.
  absl::StatusOr<const PairTable*> LinksOf(LinkSet set, std::span<const Id> sources,
                                           std::span<const Id> targets = {}) const;

  // Returns the page of each id, which is empty if there is none.
  absl::StatusOr<std::vector<std::string_view>> ReadEventPages(std::span<const Id> ids) const;

  // Returns the tables' descriptions, in order of name.
  std::vector<const v1::Table*> Tables() const;
  absl::StatusOr<const v1::Table*> FindTable(std::string_view name) const;

  // Fills `out` with one row of weights for each id; an absent row has its initial value. Returns
  // the positions of the absent ids.
  absl::StatusOr<std::vector<uint32_t>> ReadWeights(std::string_view table, std::span<const Id> ids,
                                                    std::span<float> out) const;

  // Returns an update that would write these ids' records back as they are. Tables that grow
  // together give an id the same slot, so one's slots make good `guesses` for another.
  absl::StatusOr<RowUpdate> ReadRecords(std::string_view table, std::vector<Id> ids,
                                        std::vector<Slot> guesses = {}) const;

  // Does the same without the optimizer's state, so the result cannot be written.
  absl::StatusOr<RowUpdate> ReadWithoutState(std::string_view table, std::vector<Id> ids,
                                             std::vector<Slot> guesses = {}) const;

  // Returns the expired ids in a stretch of the table from `cursor` on, and moves the cursor past
  // it, or back to 0 at the end. The ids last as long as the view.
  absl::StatusOr<TableIds> FindExpired(std::string_view table, Time now, uint64_t& cursor) const;

 private:
  friend class Foresight;

  absl::Status ReadRows(const Table& table, std::span<const Id> ids, size_t columns,
                        std::span<float> out, std::span<Slot> slots) const;

  absl::StatusOr<RowUpdate> ReadColumns(const Table& table, size_t columns, std::vector<Id> ids,
                                        std::vector<Slot> guesses) const;

  const Contents& contents_;
  uint64_t version_;
  uint64_t first_version_;
  std::shared_lock<std::shared_mutex> lock_;
  std::shared_ptr<Remote> remote_;
};

// A scope in which a view is about to be read for some rows. Once a read has to ask the network, it
// calls `rows` and asks for those too, so all take one round trip. A later scope ends an earlier
// one.
class Foresight {
 public:
  Foresight(const ReadView& view, std::function<std::vector<TableIds>()> rows)
      : remote_(view.remote_) {
    if (remote_ != nullptr) remote_->Foresee(std::move(rows));
  }
  ~Foresight() {
    if (remote_ != nullptr) remote_->Foresee({});
  }
  Foresight(const Foresight&) = delete;
  Foresight& operator=(const Foresight&) = delete;

 private:
  const std::shared_ptr<Remote> remote_;
};

}  // namespace factord::kvstore

#endif  // FACTORD_KVSTORE_TABLE_READ_VIEW_H_
