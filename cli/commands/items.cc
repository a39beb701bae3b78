#include "cli/commands/client_flags.h"
#include "cli/commands/file_flags.h"
#include "cli/io/output.h"
#include "cli/read/catalogue.h"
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
  return item;
}

// Splits the items into requests. It checks them all first, so that a bad item changes nothing.
absl::StatusOr<std::vector<v1::UpdateItemsRequest>> RequestsFor(const std::string& model,
                                                                Catalogue& catalogue) {
  constexpr int kMaxItems = 16384;
  constexpr size_t kMaxBytes = 1 << 20;
  std::vector<v1::UpdateItemsRequest> requests;
  size_t bytes = kMaxBytes;
  for (ItemDetails& details : catalogue.items) {
    if (bytes >= kMaxBytes || requests.back().items_size() == kMaxItems) {
      requests.emplace_back().set_model(model);
      bytes = 0;
    }
    const v1::Item& item = *requests.back().add_items() = ItemOf(std::move(details));
    if (const absl::Status status = proto::CheckDetails(item); !status.ok())
      return Within(fmt::format("{}, item {}", catalogue.name, Quoted(item.id())), status);
    bytes += item.ByteSizeLong();
  }
  return requests;
}

struct Loaded {
  void Add(size_t sent, const v1::UpdateItemsResponse& response) {
    items += sent;
    version = response.version();
    known += response.known_items();
    counted = counted && response.has_known_items();
    if (near_miss.empty()) near_miss = response.near_miss();
  }

  size_t items = 0;
  uint64_t version = 0;
  size_t known = 0;
  bool counted = true;  // Not if the model has no items, or a request had to be sent again.
  std::string near_miss;
};

void PrintLoaded(const Target& target, const Catalogue& catalogue, const Loaded& loaded) {
  const std::string known =
      fmt::format("{} of {} ids", Grouped(loaded.known), Grouped(loaded.items));
  if (!loaded.near_miss.empty())
    fmt::print(stderr, "factord: the model knows {}; {}\n", known, Printable(loaded.near_miss));
  if (target.json) {
    return PrintJsonObject({{"items", std::to_string(loaded.items)},
                            {"rows", std::to_string(catalogue.rows)},
                            {"known_items", loaded.counted ? std::to_string(loaded.known) : "null"},
                            {"version", fmt::format("\"{}\"", loaded.version)}});
  }
  const std::string merged = catalogue.rows > loaded.items
                                 ? fmt::format(", merged from {} rows", Grouped(catalogue.rows))
                                 : "";
  TextTable table = {{"model", fmt::format("{}, version {}", target.model, loaded.version)},
                     {"items", Grouped(loaded.items) + merged},
                     {"read", catalogue.columns}};
  if (loaded.counted) table.push_back({"known", known});
  PrintTable(table);
}

absl::Status Items(const Target& target, const ReadOptions& file) {
  ASSIGN_OR_RETURN(Catalogue catalogue, ReadCatalogue(file));
  ASSIGN_OR_RETURN(const auto requests, RequestsFor(target.model, catalogue));
  const Client client(target);
  Loaded loaded;
  for (const v1::UpdateItemsRequest& request : requests) {
    const auto response = client.Call<v1::UpdateItemsResponse>(request);
    if (!response.ok() && loaded.items == 0) return response.status();
    RETURN_IF_ERROR(Within("stopped after " + Counted(loaded.items, "item"), response.status()));
    loaded.Add(request.items_size(), *response);
  }
  PrintLoaded(target, catalogue, loaded);
  return absl::OkStatus();
}

}  // namespace

void AddItems(Command& program) {
  Command& command =
      program.AddSubcommand("items", "Load items' titles, tags and availability from a file");
  const Target& target = AddModelFlags(command);
  auto& file = command.NewOptions<ReadOptions>();
  AddItemFile(command.app(), file).required();
  command.OnRun([&] { return Items(target, file); });
}

}  // namespace factord::cli
