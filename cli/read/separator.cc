#include "cli/read/separator.h"

#include <algorithm>
#include <array>
#include <map>

#include "tabular/numbers.h"

namespace factord::cli {
namespace {

// The later ones are likelier to be part of a field.
constexpr std::array<std::pair<std::string_view, std::string_view>, 6> kSeparators = {{
    {"\t", "tab"},
    {"::", "::"},
    {";", "semicolon"},
    {",", "comma"},
    {"|", "bar"},
    {" ", "space"},
}};

bool HasOutsideQuotes(std::string_view line, std::string_view separator) {
  if (std::ranges::count(line, '"') % 2 == 1) return true;  // Not all of them enclose text.
  bool inside = false;
  for (size_t i = 0; i < line.size(); ++i) {
    if (line[i] == '"') inside = !inside;
    if (!inside && line.substr(i).starts_with(separator)) return true;
  }
  return false;
}

// Such as "ann 7 4,5".
bool EndsInDecimalComma(std::string_view line) {
  const size_t space = line.rfind(' ');
  return line.find(' ') != space && line.find(',') > space &&
         tabular::IsNumber(line.substr(space + 1));
}

}  // namespace

std::string SeparatorCalled(std::string_view name) {
  for (const auto& [text, known] : kSeparators) {
    if (name == known) return std::string(text);
  }
  return name == "\\t" ? "\t" : std::string(name);
}

std::string NameOfSeparator(std::string_view separator) {
  for (const auto& [text, name] : kSeparators) {
    if (separator == text) return std::string(name);
  }
  return std::string(separator);
}

bool SampleRow::is_comment() const {
  if (fields.empty()) return false;
  const std::string& first = fields[0];
  return (first.starts_with('#') || first.starts_with('%')) &&
         (first.size() == 1 || first[1] == ' ');
}

Sample Sample::Cut(std::span<const std::string> lines, const std::string& separator) {
  Sample sample{.separator = separator};
  Splitter splitter(separator);
  std::vector<std::string_view> fields;
  std::map<size_t, size_t> rows_by_width;
  for (size_t line = 0, end = 1; line < lines.size(); line = end++) {
    if (IsBlankRow(lines[line])) continue;
    std::string text = lines[line];
    Split split = splitter.Cut(text, fields);
    if (split == Split::kOpenQuote) {
      const auto below = [&](size_t n) {
        return line + 1 + n < lines.size() ? &lines[line + 1 + n] : nullptr;
      };
      const std::optional<size_t> more = splitter.CutOpenRow(text, below, fields);
      if (more) split = Split::kWhole;
      while (end <= line + more.value_or(0)) text += lines[end++];
    }
    if (split != Split::kWhole) fields.clear();
    const SampleRow& row =
        sample.rows.emplace_back(SampleRow{line, end, {fields.begin(), fields.end()}});
    if (fields.size() < 2 || row.is_comment() || !HasOutsideQuotes(text, separator)) continue;
    if (const size_t count = ++rows_by_width[fields.size()]; count > sample.support) {
      sample.support = count;
      sample.width = fields.size();
    }
  }
  return sample;
}

std::vector<Sample> CutByEachSeparator(std::span<const std::string> lines) {
  const bool decimal_commas = std::ranges::all_of(lines, [](const std::string& line) {
    return line.find(',') == std::string::npos || EndsInDecimalComma(line);
  });
  std::vector<Sample> samples;
  size_t best = 0;
  for (const auto& [separator, name] : kSeparators) {
    if (separator == "," && decimal_commas) continue;
    Sample sample = Sample::Cut(lines, std::string(separator));
    best = std::max(best, sample.support);
    if (sample.support > 0) samples.push_back(std::move(sample));
  }
  // A title or a few bad rows must not decide.
  std::stable_partition(samples.begin(), samples.end(),
                        [&](const Sample& s) { return 2 * s.support >= best; });
  // A column of a CSV file may hold a list such as "a;b".
  const auto comma = std::ranges::find(samples, ",", &Sample::separator);
  if (comma != samples.end() && samples[0].separator != "\t" && comma->width > samples[0].width &&
      comma->support >= samples[0].support) {
    std::rotate(samples.begin(), comma, comma + 1);
  }
  return samples;
}

}  // namespace factord::cli
