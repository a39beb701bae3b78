#include "cli/client/details.h"

#include <utility>

#include "proto/item_limits.h"
#include "status/errors.h"
#include "status/text.h"

namespace factord::cli {
namespace {

v1::Item ItemOf(ItemDetails row) {
  v1::Item item;
  item.set_id(std::move(row.id));
  if (row.title) item.set_title(*std::move(row.title));
  if (row.available) item.set_available(*row.available);
  if (row.tags) {
    item.mutable_tags()->Assign(row.tags->begin(), row.tags->end());
    item.set_remove_tags(row.tags->empty());
  }
  for (const auto& [name, values] : row.attributes) {
    v1::Attribute& attribute = *item.add_attributes();
    attribute.set_name(name);
    attribute.mutable_values()->Assign(values.begin(), values.end());
  }
  return item;
}

}  // namespace

absl::StatusOr<std::vector<ItemList>> TakeItems(Catalogue& catalogue) {
  constexpr int kMaxItems = 16384;
  constexpr size_t kMaxBytes = 1 << 20;
  std::vector<ItemList> parts;
  size_t bytes = kMaxBytes;
  for (ItemDetails& details : std::exchange(catalogue.items, {})) {
    if (bytes >= kMaxBytes || parts.back().size() == kMaxItems) {
      parts.emplace_back();
      bytes = 0;
    }
    const v1::Item& item = *parts.back().Add() = ItemOf(std::move(details));
    if (const absl::Status status = proto::CheckDetails(item); !status.ok())
      return Within(fmt::format("{}, item {}", catalogue.name, Quoted(item.id())), status);
    bytes += item.ByteSizeLong();
  }
  return parts;
}

}  // namespace factord::cli
