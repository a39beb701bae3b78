#include "engine/model/items.h"

#include <absl/strings/ascii.h>

#include <algorithm>
#include <map>

#include "engine/data/id_tables.h"
#include "engine/data/item_details.h"
#include "engine/data/spec.h"
#include "engine/kinds/registry.h"
#include "proto/item_limits.h"
#include "status/errors.h"
#include "status/text.h"

namespace factord::engine {
namespace {

constexpr int kMaxItemsAtOnce = 65536;

absl::Status CheckItem(const v1::Item& item) {
  RETURN_IF_ERROR(Within("id", kvstore::CheckIdText(item.id())));
  return proto::CheckDetails(item);
}

// Stored details have their attributes' values among the tags, and keep just the names apart.
void ChangeTags(v1::Item& details, const v1::Item& change) {
  const auto is_attribute_of = [](const v1::Item& item, const std::string& tag) {
    return std::ranges::any_of(item.attributes(), [&](const v1::Attribute& attribute) {
      return tag.starts_with(attribute.name() + "=");
    });
  };
  const bool replaces = change.remove_tags() || !change.tags().empty();
  v1::Item changed;
  for (const std::string& tag : (replaces ? change : details).tags()) {
    if (!is_attribute_of(change, tag) && (replaces || !is_attribute_of(details, tag)))
      changed.add_tags(tag);
  }

  std::map<std::string, std::vector<std::string>> attributes;
  for (const v1::Attribute& kept : details.attributes()) {
    const auto has_name = [prefix = kept.name() + "="](const std::string& tag) {
      return tag.starts_with(prefix);
    };
    if (replaces && std::ranges::any_of(change.tags(), has_name)) continue;
    if (!is_attribute_of(change, kept.name() + "="))
      std::ranges::copy_if(details.tags(), std::back_inserter(attributes[kept.name()]), has_name);
  }
  for (const v1::Attribute& given : change.attributes()) {
    for (const std::string& value : given.values())
      attributes[given.name()].push_back(given.name() + "=" + value);
  }
  for (const auto& [name, tags] : attributes) {
    changed.add_attributes()->set_name(name);
    changed.mutable_tags()->Add(tags.begin(), tags.end());
  }
  details.mutable_tags()->Swap(changed.mutable_tags());
  details.mutable_attributes()->Swap(changed.mutable_attributes());
}

void Change(v1::Item& details, const v1::Item& change) {
  if (change.has_title()) details.set_title(change.title());
  if (details.title().empty()) details.clear_title();
  ChangeTags(details, change);
  if (change.has_available()) details.set_available(change.available());
  if (details.available()) details.clear_available();
}

// Says for each id whether the model has learned from it, which a row in the table shows unless
// details are enough for one.
absl::StatusOr<std::vector<bool>> FindRows(const Learner& learner, const kvstore::ReadView& view,
                                           const IdTable& table,
                                           const std::vector<std::string>& ids) {
  if (FamilyOf(learner.spec()).learns_details() &&
      view.sizes().history_pairs + view.sizes().described_items > 0) {
    ASSIGN_OR_RETURN(const kvstore::PairTable* popularity, view.BorrowPopularity());
    std::vector<bool> present(ids.size());
    for (size_t i = 0; i < ids.size(); ++i)
      present[i] = popularity->CountTo(kvstore::Id(ids[i])) > 0;
    return present;
  }
  kvstore::IdKeeper keeper;
  std::vector<kvstore::Id> rows;
  std::vector<size_t> places;
  for (size_t i = 0; i < ids.size(); ++i) {
    const std::optional<kvstore::Id> row = table.RowOf(kvstore::Id(ids[i]), keeper);
    if (!row) continue;
    rows.push_back(*row);
    places.push_back(i);
  }
  ASSIGN_OR_RETURN(const kvstore::RowUpdate found, view.ReadRecords(table.name, std::move(rows)));
  std::vector<bool> present(ids.size());
  for (size_t i = 0; i < places.size(); ++i)
    present[places[i]] = found.slots[i] != kvstore::kNoSlot;
  return present;
}

// Returns the id as another export may spell it: in another case, or with other leading zeros.
std::vector<std::string> OtherSpellings(const std::string& id) {
  constexpr size_t kWidestPadding = 16;
  std::vector<std::string> spellings = {absl::AsciiStrToLower(id), absl::AsciiStrToUpper(id)};
  spellings.push_back(id.substr(std::min(id.find_first_not_of('0'), id.size() - 1)));
  while (spellings.back().size() < kWidestPadding) spellings.push_back('0' + spellings.back());
  return spellings;
}

absl::StatusOr<std::string> FindNearMiss(const Learner& learner, const kvstore::ReadView& view,
                                         const IdTable& table,
                                         const std::vector<std::string>& unknown) {
  std::vector<std::string> spellings;
  std::vector<const std::string*> originals;
  for (const std::string& id : unknown) {
    std::ranges::move(OtherSpellings(id), std::back_inserter(spellings));
    originals.resize(spellings.size(), &id);
  }
  ASSIGN_OR_RETURN(const std::vector<bool> present, FindRows(learner, view, table, spellings));
  const size_t first = std::find(present.begin(), present.end(), true) - present.begin();
  if (first == present.size()) return "";
  const bool same_size = spellings[first].size() == originals[first]->size();
  return fmt::format("{}: the model has {}, and not {}",
                     same_size ? "letter case differs" : "leading zeros differ",
                     Quoted(spellings[first]), Quoted(*originals[first]));
}

}  // namespace

absl::Status CheckItems(const Items& items) {
  if (items.empty()) return InvalidArgument("items is empty; give at least one");
  if (items.size() > kMaxItemsAtOnce) {
    return ResourceExhausted("items has {} entries, and the limit is {}; send fewer", items.size(),
                             kMaxItemsAtOnce);
  }
  for (int i = 0; i < items.size(); ++i) {
    if (const absl::Status status = CheckItem(items[i]); !status.ok())
      return Within(fmt::format("items[{}]", i), status);
  }
  return absl::OkStatus();
}

absl::Status CountKnownItems(const Learner& learner, const kvstore::ReadView& view,
                             const Items& items, v1::UpdateItemsResponse& response) {
  constexpr size_t kMaxTried = 64;
  const std::vector<IdTable> tables = IdTablesOf(learner.spec(), kItems);
  if (tables.empty()) return absl::OkStatus();
  std::vector<std::string> ids;
  for (const v1::Item& item : items) ids.push_back(item.id());
  ASSIGN_OR_RETURN(const std::vector<bool> present, FindRows(learner, view, tables.front(), ids));
  response.set_known_items(std::count(present.begin(), present.end(), true));
  std::vector<std::string> unknown;
  for (size_t i = 0; i < ids.size() && unknown.size() < kMaxTried; ++i) {
    if (!present[i]) unknown.push_back(std::move(ids[i]));
  }
  ASSIGN_OR_RETURN(*response.mutable_near_miss(),
                   FindNearMiss(learner, view, tables.front(), unknown));
  return absl::OkStatus();
}

absl::StatusOr<std::vector<kvstore::Blob>> ChangedDetails(const kvstore::BlobTable& before,
                                                          const Items& items) {
  std::map<kvstore::Id, v1::Item> changed;
  for (const v1::Item& item : items) {
    const kvstore::Id id(item.id());
    const auto [entry, first] = changed.try_emplace(id);
    if (first) entry->second = ParseDetails(before.Find(id));
    Change(entry->second, item);
    if (entry->second.tags_size() > 2 * proto::kMaxTags) {
      return InvalidArgument("item {} would have {} tags, and the limit is {}", Quoted(item.id()),
                             entry->second.tags_size(), 2 * proto::kMaxTags);
    }
  }
  std::vector<kvstore::Blob> blobs;
  blobs.reserve(changed.size());
  for (const auto& [id, item] : changed) blobs.push_back({id, item.SerializeAsString()});
  return blobs;
}

std::vector<kvstore::Blob> CopiedDetails(const kvstore::BlobTable& before,
                                         const kvstore::BlobTable& source, bool whole,
                                         kvstore::IdKeeper& keeper) {
  std::vector<kvstore::Blob> blobs;
  for (kvstore::Slot slot = 0; slot < source.index().size(); ++slot) {
    if (!source.index().IsFree(slot) &&
        source.ValueAt(slot) != before.Find(source.index().IdAt(slot)))
      blobs.push_back({source.index().IdAt(slot), source.ValueAt(slot)});
  }
  for (kvstore::Slot slot = 0; whole && slot < before.index().size(); ++slot) {
    if (!before.index().IsFree(slot) && source.Find(before.index().IdAt(slot)).empty())
      blobs.push_back({before.index().IdAt(slot)});
  }
  for (kvstore::Blob& blob : blobs) keeper.Keep(blob.id);
  return blobs;
}

absl::StatusOr<kvstore::BlobTable> DetailsOf(const Model& model) {
  kvstore::BlobTable copy;
  RETURN_IF_ERROR(model.store().ReadRows({}, [&](const kvstore::ReadView& view) {
    ASSIGN_OR_RETURN(const kvstore::BlobTable* details, view.BorrowBlobs());
    copy.Add(*details);
    return absl::OkStatus();
  }));
  return copy;
}

absl::StatusOr<kvstore::WriteBatch> PrepareUpdateItems(const Learner& learner,
                                                       const kvstore::ReadView& view,
                                                       const Items& items) {
  if (!HasGraph(learner.spec())) return learner.FindGraph().status();
  ASSIGN_OR_RETURN(const kvstore::BlobTable* before, view.BorrowBlobs());
  kvstore::WriteBatch batch;
  ASSIGN_OR_RETURN(batch.blobs, ChangedDetails(*before, items));
  RETURN_IF_ERROR(learner.LearnDetails(view, *before, batch));
  return batch;
}

absl::StatusOr<kvstore::WriteBatch> PrepareCopyDetails(const Learner& learner,
                                                       const kvstore::ReadView& view,
                                                       const kvstore::BlobTable& source) {
  if (!HasGraph(learner.spec())) return learner.FindGraph().status();
  ASSIGN_OR_RETURN(const kvstore::BlobTable* before, view.BorrowBlobs());
  kvstore::WriteBatch batch{.kept_ids = std::make_shared<kvstore::IdKeeper>()};
  batch.blobs = CopiedDetails(*before, source, /*whole=*/true, *batch.kept_ids);
  if (std::ssize(batch.blobs) > kMaxItemsAtOnce) {
    return ResourceExhausted(
        "the details of {} items differ, and one write takes {}; copy them with a Fit, as with "
        "--items-from",
        batch.blobs.size(), kMaxItemsAtOnce);
  }
  RETURN_IF_ERROR(learner.LearnDetails(view, *before, batch));
  return batch;
}

}  // namespace factord::engine
