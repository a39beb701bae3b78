#include "cli/read/catalogue.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <functional>
#include <map>
#include <utility>

#include "cli/read/record_reader.h"
#include "proto/item_limits.h"
#include "status/errors.h"
#include "status/text.h"
#include "tabular/catalogue.h"
#include "tabular/tags.h"
#include "tabular/words.h"

namespace factord::cli {
namespace {

using enum tabular::ItemPart;

class CatalogueReader {
 public:
  explicit CatalogueReader(RecordReader records) : records_(std::move(records)) {}

  absl::StatusOr<Catalogue> Read() {
    RETURN_IF_ERROR(records_.AtRow(ChooseColumns()));
    RETURN_IF_ERROR(records_.Require(columns_[kIdPart].value_or(0)));
    keys_seen_ = records_.facts().format == FileFormat::kJsonLines ? 0 : header().size();
    while (true) {
      ASSIGN_OR_RETURN(const bool more, records_.Next(/*holding_rows=*/false));
      if (!more) break;
      ChooseAmongNewKeys();
      if (const absl::Status status = AddRow(); !status.ok())
        RETURN_IF_ERROR(records_.Reject(status));
    }
    if (catalogue_.items.empty()) return records_.NoRows();
    RETURN_IF_ERROR(Within(records_.name(), AddTags()));
    AddAttributes();
    records_.Mention(/*at_end=*/true);
    catalogue_.name = records_.name();
    catalogue_.columns = DescribeColumns();
    return std::move(catalogue_);
  }

 private:
  using Kind = FieldKind;

  struct TagField {
    size_t place;  // Of its item.
    std::string text;
    Kind kind;
  };

  const Fields& header() const { return records_.header(); }

  absl::Status ChooseColumns() {
    constexpr const char* kAdvice =
        "name the columns with --columns ITEM[,TITLE[,TAGS[,AVAILABLE]]]";
    ASSIGN_OR_RETURN(const std::vector<std::optional<size_t>> given, records_.GivenColumns());
    if (given.empty()) {
      const absl::StatusOr<tabular::ItemColumns> chosen =
          tabular::ChooseItemColumns(records_.preview());
      if (!chosen.ok()) return InvalidArgument("{}; {}", MessageOf(chosen.status()), kAdvice);
      columns_ = *chosen;
      ChooseAttributes();
      if (header().empty()) {
        records_.Note(
            fmt::format("{} has no header, so it is read as id, title and tags; availability needs "
                        "one, or --columns",
                        records_.name()));
      }
      return absl::OkStatus();
    }
    std::ranges::copy(given, columns_.begin());
    if (const std::optional<size_t> title = columns_[kTitlePart];
        title && !header().empty() && tabular::NamesStock(header()[*title])) {
      return InvalidArgument(
          "--columns has {} as the title; give ITEM,,,AVAILABLE for availability alone",
          Quoted(header()[*title]));
    }
    tabular::ChooseByName(header(), kAvailablePart, columns_);
    return absl::OkStatus();
  }

  // A key such as "available" may first come far down. What --columns leaves out stays out.
  void ChooseAmongNewKeys() {
    if (std::exchange(keys_seen_, header().size()) == header().size()) return;
    const size_t first = records_.options().columns.empty() ? kTitlePart : kAvailablePart;
    for (size_t part = first; part < columns_.size(); ++part)
      tabular::ChooseByName(header(), part, columns_);
    if (records_.options().columns.empty()) ChooseAttributes();
  }

  void ChooseAttributes() {
    for (auto& [column, name] : tabular::AttributeColumns(records_.preview(), header(), columns_))
      attributes_.try_emplace(column, std::move(name));
  }

  void NoteAttributes(size_t item) {
    for (auto& [column, attribute] : attributes_) {
      const Kind kind = records_.kind(column);
      if (column == columns_[kTagsPart] || kind == Kind::kAbsent) continue;
      kind == Kind::kRecords ? attribute.Drop() : attribute.Add(item, records_.fields()[column]);
    }
  }

  void AddAttributes() {
    std::erase_if(attributes_, [](const auto& entry) { return entry.second.is_dropped(); });
    for (size_t place = 0; place < catalogue_.items.size(); ++place) {
      ItemDetails& item = catalogue_.items[place];
      size_t room = proto::kMaxTags;
      for (const auto& [column, source] : attributes_) {
        std::optional<Attribute> attribute = source.Of(place);
        if (column == columns_[kTagsPart] && item.tags) attribute = {source.name(), *item.tags};
        if (!attribute || std::ssize(item.attributes) == proto::kMaxTags) continue;
        std::erase_if(attribute->values, std::not_fn(tabular::IsAttributeValue));
        attribute->values.resize(std::min(attribute->values.size(), room));
        room -= attribute->values.size();
        item.attributes.push_back(*std::move(attribute));
      }
    }
  }

  // Returns nothing if the file has no such column, or this row a null there.
  std::optional<std::string_view> FieldOf(size_t part) const {
    const std::optional<size_t> column = columns_[part];
    if (!column || records_.kind(*column) == Kind::kAbsent) return std::nullopt;
    return records_.fields()[*column];
  }

  absl::Status AddRow() {
    const size_t id_column = columns_[kIdPart].value_or(0);
    const bool totals =
        !records_.options().exact_ids && tabular::IsTotal(records_.fields()[id_column]);
    if (totals || records_.LacksId(id_column)) {
      records_.LeaveOut("with no id");
      return absl::OkStatus();
    }
    ASSIGN_OR_RETURN(const kvstore::Id id, records_.IdIn(id_column, "the item"));
    const std::string_view title = FieldOf(kTitlePart).value_or("");
    const std::optional<std::string_view> tags = FieldOf(kTagsPart);
    if (!IsUtf8(title) || !IsUtf8(tags.value_or(""))) return InvalidArgument("it is not Unicode");
    ASSIGN_OR_RETURN(const std::optional<bool> available,
                     tabular::ParseAvailable(FieldOf(kAvailablePart).value_or("")));

    ++catalogue_.rows;
    const auto [entry, first] = places_.try_emplace(id.ToString(), catalogue_.items.size());
    if (first) catalogue_.items.push_back({entry->first});
    ItemDetails& item = catalogue_.items[entry->second];
    if (!item.title && !title.empty()) item.title = title;
    item.available = std::max(item.available, available);
    NoteAttributes(entry->second);
    if (tags) {
      const Kind kind = records_.kind(columns_[kTagsPart].value_or(0));
      tag_fields_.push_back({entry->second, std::string(*tags), kind});
    }
    return absl::OkStatus();
  }

  absl::StatusOr<Fields> TagsIn(const TagField& field) const {
    if (field.kind == Kind::kRecords) return tabular::TagsAreRecords();
    // With the last bar, a lone tag such as "[new]" or "unknown" stays as it is.
    if (field.kind == Kind::kList) return tabular::ParseTags(field.text + "|", "|");
    return tabular::ParseTags(field.text, tag_separator_);
  }

  // Only the whole column shows what parts them.
  absl::Status AddTags() {
    const size_t column = columns_[kTagsPart].value_or(SIZE_MAX);
    std::vector<std::string_view> values;
    for (const TagField& field : tag_fields_) {
      if (field.kind == Kind::kScalar) values.push_back(field.text);
    }
    if (!values.empty()) tag_separator_ = records_.options().tag_separator;
    if (!values.empty() && tag_separator_.empty())
      tag_separator_ =
          tabular::TagSeparatorOf(column < header().size() ? header()[column] : "", values);
    for (const TagField& field : tag_fields_) {
      ItemDetails& item = catalogue_.items[field.place];
      ASSIGN_OR_RETURN(Fields tags, Within("item " + Quoted(item.id), TagsIn(field)));
      Fields& all = item.tags ? *item.tags : item.tags.emplace();
      for (std::string& tag : tags) {
        constexpr size_t kPastAnyLimit = 1000;
        if (all.size() < kPastAnyLimit && std::ranges::count(all, tag) == 0)
          all.push_back(std::move(tag));
      }
    }
    return absl::OkStatus();
  }

  std::string DescribeColumns() const {
    constexpr std::array kParts = {"id", "title", "tags", "availability"};
    const tabular::Preview names{.header = header()};
    std::string text;
    for (size_t part = 0; part < columns_.size(); ++part) {
      if (const std::optional<size_t> column = columns_[part])
        text += fmt::format("{}{} from {}", text.empty() ? "" : ", ", kParts[part],
                            names.NameOf(*column));
      if (part == kTagsPart && !tag_separator_.empty())
        text += " split at " + Quoted(tag_separator_);
    }
    const char* joint = "; tags";
    for (const auto& [column, attribute] : attributes_)
      text += fmt::format("{} {}", std::exchange(joint, ","), Quoted(attribute.name() + "=..."));
    return text;
  }

  RecordReader records_;
  tabular::ItemColumns columns_;
  std::map<size_t, AttributeColumn> attributes_;
  size_t keys_seen_ = 0;
  Catalogue catalogue_;
  absl::flat_hash_map<std::string, size_t> places_;  // Of each id, among the items.
  std::vector<TagField> tag_fields_;
  std::string tag_separator_;  // Empty if no tags are text.
};

}  // namespace

absl::StatusOr<Catalogue> ReadCatalogue(const ReadOptions& options) {
  ASSIGN_OR_RETURN(RecordReader records, RecordReader::Open(options, {tabular::NamesItemColumns}));
  return CatalogueReader(std::move(records)).Read();
}

}  // namespace factord::cli
