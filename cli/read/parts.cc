#include "cli/read/parts.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cstring>
#include <filesystem>

#include "cli/io/files.h"
#include "status/errors.h"
#include "status/text.h"

namespace factord::cli {
namespace {

namespace fs = std::filesystem;

absl::Status CannotList(const fs::path& path, const std::error_code& error) {
  return NotFound("cannot read {}: {}", Printable(path.string()), error.message());
}

bool IsHiddenName(const std::string& name) {
  return name.starts_with('.') || name.ends_with(".crc") ||
         (name.starts_with('_') && name.find('=') == std::string::npos);
}

// Such a table keeps the files of its earlier versions, and only its log tells them apart.
absl::Status CheckIsNoVersionedTable(const fs::path& folder) {
  constexpr std::array<std::pair<const char*, const char*>, 2> kLogs = {
      {{"_delta_log", "Delta Lake"}, {".hoodie", "Hudi"}}};
  for (const auto& [log, format] : kLogs) {
    if (std::error_code error; !fs::exists(folder / log, error)) continue;
    return InvalidArgument(
        "{} is a table of {}, whose files hold deleted rows too; export it as plain Parquet",
        Printable(folder.string()), format);
  }
  return absl::OkStatus();
}

absl::Status AddParts(const fs::path& path, int depth, std::vector<Part>& parts) {
  constexpr int kMaxDepth = 32;  // Links may form a loop.
  std::error_code error;
  if (!fs::is_directory(path, error)) {
    if (!error && !CanReadTwice(path))
      return InvalidArgument("{} is a pipe, and so cannot be one of several files",
                             Printable(path.string()));
    parts.push_back({path, fs::file_size(path, error)});
    return error ? CannotList(path, error) : absl::OkStatus();
  }
  if (depth == kMaxDepth)
    return InvalidArgument("{} is over {} folders deep", Printable(path.string()), kMaxDepth);
  RETURN_IF_ERROR(CheckIsNoVersionedTable(path));
  std::vector<fs::path> entries;
  for (fs::directory_iterator entry(path, error), end; entry != end; entry.increment(error)) {
    if (!IsHiddenName(entry->path().filename())) entries.push_back(entry->path());
  }
  if (error) return CannotList(path, error);
  std::ranges::sort(entries, [](const fs::path& a, const fs::path& b) {
    return strverscmp(a.c_str(), b.c_str()) < 0;
  });
  for (const fs::path& entry : entries) RETURN_IF_ERROR(AddParts(entry, depth + 1, parts));
  return absl::OkStatus();
}

// Undoes Hive's escapes, such as %3A for a colon.
std::string Unescaped(std::string_view text) {
  if (text == "__HIVE_DEFAULT_PARTITION__") return "";
  std::string plain;
  for (size_t i = 0; i < text.size(); ++i) {
    uint8_t byte = 0;
    const bool is_escape =
        text[i] == '%' && i + 2 < text.size() &&
        std::from_chars(&text[i + 1], &text[i + 2] + 1, byte, 16).ptr == &text[i + 2] + 1;
    plain += is_escape ? static_cast<char>(byte) : text[i];
    if (is_escape) i += 2;
  }
  return plain;
}

// Returns the names of the folders that lead to `path`, and its own if it is a folder.
std::vector<std::string> FoldersOf(const fs::path& path) {
  std::error_code error;
  const fs::path whole = fs::absolute(path, error).lexically_normal();
  std::vector<std::string> names(whole.begin(), whole.end());
  if (!names.empty() && (names.back().empty() || !fs::is_directory(path, error))) names.pop_back();
  return names;
}

size_t CountCommonFolders(const std::vector<std::string>& paths) {
  std::vector<std::string> common = FoldersOf(paths[0]);
  for (const std::string& path : paths)
    common.erase(std::ranges::mismatch(common, FoldersOf(path)).in1, common.end());
  return common.size();
}

absl::Status AddKeys(size_t common_folders, Part& part) {
  const std::vector<std::string> folders = FoldersOf(part.path);
  for (size_t i = common_folders; i < folders.size(); ++i) {
    const std::string_view name = folders[i];
    const size_t sign = name.find('=');
    if (sign == 0 || sign == std::string_view::npos) continue;
    const auto& [key, value] =
        part.keys.emplace_back(Unescaped(name.substr(0, sign)), Unescaped(name.substr(sign + 1)));
    if (!IsUtf8(key) || !IsUtf8(value))
      return InvalidArgument("the name of the folder {} is not UTF-8", Quoted(name));
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::vector<Part>> ListParts(const std::vector<std::string>& paths) {
  if (std::error_code error;
      paths.size() == 1 && (paths[0] == "-" || !fs::is_directory(paths[0], error)))
    return std::vector<Part>{{paths[0]}};
  std::vector<Part> parts;
  for (const std::string& path : paths) {
    if (path == "-") return InvalidArgument("standard input cannot be one of several files");
    // A shell's * takes in Spark's marker, which is empty or else JSON.
    if (fs::path(path).filename() != "_SUCCESS") RETURN_IF_ERROR(AddParts(path, 0, parts));
  }
  const size_t common_folders = CountCommonFolders(paths);
  for (Part& part : parts) RETURN_IF_ERROR(AddKeys(common_folders, part));
  return parts;
}

std::string NameOfFiles(const std::vector<std::string>& paths) {
  const std::string first = paths[0] == "-" ? "standard input" : Printable(paths[0]);
  return paths.size() == 1 ? first : fmt::format("{} (and {} more)", first, paths.size() - 1);
}

}  // namespace factord::cli
