#include "cli/client/details.h"
#include "cli/commands/client_flags.h"
#include "cli/commands/file_flags.h"
#include "cli/io/output.h"
#include "cli/read/catalogue.h"
#include "status/errors.h"
#include "status/text.h"

namespace factord::cli {
namespace {

struct Loaded {
  void Add(size_t sent, const v1::UpdateItemsResponse& response) {
    items += sent;
    model = response.model();
    version = response.version();
    known += response.known_items();
    counted = counted && response.has_known_items();
    if (near_miss.empty()) near_miss = response.near_miss();
  }

  size_t items = 0;
  std::string model;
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
  TextTable table = {{"model", fmt::format("{}, version {}", loaded.model, loaded.version)},
                     {"items", Grouped(loaded.items) + merged},
                     {"read", catalogue.columns}};
  if (loaded.counted) table.push_back({"known", known});
  PrintTable(table);
}

absl::Status Items(const Target& target, const ReadOptions& file) {
  ASSIGN_OR_RETURN(Catalogue catalogue, ReadCatalogue(file));
  ASSIGN_OR_RETURN(std::vector<ItemList> parts, TakeItems(catalogue));
  const Client client(target);
  Loaded loaded;
  for (ItemList& part : parts) {
    v1::UpdateItemsRequest request;
    request.set_model(target.model);
    *request.mutable_items() = std::move(part);
    const auto response = client.Call<v1::UpdateItemsResponse>(request);
    if (!response.ok() && loaded.items == 0) return response.status();
    RETURN_IF_ERROR(Within("stopped after " + Counted(loaded.items, "item"), response.status()));
    loaded.Add(request.items_size(), *response);
  }
  PrintLoaded(target, catalogue, loaded);
  return absl::OkStatus();
}

absl::Status CopyItems(const Target& target, const std::string& source) {
  v1::UpdateItemsRequest request;
  request.set_model(target.model);
  request.set_details_from(source);
  ASSIGN_OR_RETURN(const auto response, Client(target).Call<v1::UpdateItemsResponse>(request));
  if (target.json) return PrintJson(response);
  fmt::print("version {} of {} has the details of {}\n", response.version(), response.model(),
             source);
  return absl::OkStatus();
}

}  // namespace

void AddItems(Command& program) {
  Command& command =
      program.AddSubcommand("items", "Load items' titles, tags and availability from a file");
  const Target& target = AddModelFlags(command);
  auto& file = command.NewOptions<ReadOptions>();
  auto& source = command.NewOptions<std::string>();
  command.app()
      .add_option("--from", source, "Take all the details of this model, in place of a file")
      ->type_name("MODEL")
      ->excludes(&AddItemFile(command.app(), file));
  command.OnRun([&] {
    if (!source.empty()) return CopyItems(target, source);
    return file.paths.empty() ? InvalidArgument("give a FILE, or --from MODEL")
                              : Items(target, file);
  });
}

}  // namespace factord::cli
