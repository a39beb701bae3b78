// The further columns of an items file, such as a brand.

#ifndef FACTORD_CLI_READ_ATTRIBUTES_H_
#define FACTORD_CLI_READ_ATTRIBUTES_H_

#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace factord::cli {

// One item's values in one column, which become the tags NAME=VALUE.
struct Attribute {
  std::string name;
  std::vector<std::string> values;
};

// Gathers one column's value for each item. The column is dropped if it has prose or links, or if
// the rows of one item differ in it: it then describes those rows, as a quantity or a customer
// does.
class AttributeColumn {
 public:
  explicit AttributeColumn(std::string name) : name_(std::move(name)) {}

  const std::string& name() const { return name_; }
  bool is_dropped() const { return is_dropped_; }

  // Notes a field of the item at that place. Bars part several values.
  void Add(size_t item, std::string_view field);
  void Drop();

  // Returns nothing if the item's rows lack the column.
  std::optional<Attribute> Of(size_t item) const;

 private:
  std::string name_;
  std::vector<std::optional<std::string>> fields_;  // By item.
  bool is_dropped_ = false;
};

}  // namespace factord::cli

#endif  // FACTORD_CLI_READ_ATTRIBUTES_H_
