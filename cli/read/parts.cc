#include "cli/read/parts.h"

#include <algorithm>
#include <charconv>
#include <cstring>
#include <filesystem>
#include <set>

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

bool HasFileEndingIn(const fs::path& folder, std::string_view ending) {
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; entry != end; entry.increment(error)) {
    if (entry->path().native().ends_with(ending)) return true;
  }
  return false;
}

// Refuses a folder whose files are not the rows of its table.
absl::Status CheckIsPlainFolder(const fs::path& folder) {
  std::error_code error;
  const char* const format = fs::exists(folder / "_delta_log", error)                 ? "Delta Lake"
                             : fs::exists(folder / ".hoodie", error)                  ? "Hudi"
                             : HasFileEndingIn(folder / "metadata", ".metadata.json") ? "Iceberg"
                                                                                      : nullptr;
  if (format != nullptr) {
    return InvalidArgument(
        "{} is a table of {}, whose files hold deleted rows too; export it as plain Parquet",
        Printable(folder.string()), format);
  }
  if (HasFileEndingIn(folder / "_temporary", "") && !fs::exists(folder / "_SUCCESS", error)) {
    return InvalidArgument(
        "{} has _temporary and no _SUCCESS, so the job that writes it has not ended",
        Printable(folder.string()));
  }
  return absl::OkStatus();
}

absl::Status CheckLieInPlainFolders(const std::vector<std::string>& paths) {
  std::set<fs::path> checked;
  for (const std::string& path : paths) {
    std::error_code error;
    for (fs::path inner = fs::weakly_canonical(path, error); inner.has_relative_path();) {
      inner = inner.parent_path();
      if (!checked.insert(inner).second) break;
      RETURN_IF_ERROR(CheckIsPlainFolder(inner));
    }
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
    if (error) return CannotList(path, error);
    if (parts.back().bytes > 0 || path.extension() != ".parquet") return absl::OkStatus();
    return InvalidArgument("{} has no bytes, so it was cut short", Printable(path.string()));
  }
  if (depth == kMaxDepth)
    return InvalidArgument("{} is over {} folders deep", Printable(path.string()), kMaxDepth);
  RETURN_IF_ERROR(CheckIsPlainFolder(path));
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

// Counts the folders that lead to the table. Those of the form key=value at the end are part of it.
size_t CountFoldersAboveTable(const std::vector<std::string>& paths) {
  std::vector<std::string> common = FoldersOf(paths[0]);
  for (const std::string& path : paths)
    common.erase(std::ranges::mismatch(common, FoldersOf(path)).in1, common.end());
  while (!common.empty() && common.back().find('=') != std::string::npos) common.pop_back();
  return common.size();
}

absl::Status AddKeys(size_t folders_above, Part& part) {
  const std::vector<std::string> folders = FoldersOf(part.path);
  for (size_t i = folders_above; i < folders.size(); ++i) {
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
  if (std::ranges::count(paths, "-") > 0)
    return InvalidArgument("standard input cannot be one of several files");
  RETURN_IF_ERROR(CheckLieInPlainFolders(paths));
  std::vector<Part> parts;
  for (const std::string& path : paths) {
    // A shell's * takes in Spark's marker, which is empty or else JSON.
    if (fs::path(path).filename() != "_SUCCESS") RETURN_IF_ERROR(AddParts(path, 0, parts));
  }
  const size_t folders_above = CountFoldersAboveTable(paths);
  std::set<fs::path> files;
  for (Part& part : parts) {
    if (std::error_code error; !files.insert(fs::weakly_canonical(part.path, error)).second)
      return InvalidArgument("{} would be read twice", Printable(part.path));
    RETURN_IF_ERROR(AddKeys(folders_above, part));
  }
  return parts;
}

bool WouldBePart(const std::string& file, const std::vector<std::string>& paths) {
  std::error_code error;
  const fs::path place = fs::weakly_canonical(fs::absolute(file, error), error);
  return std::ranges::any_of(paths, [&](const std::string& path) {
    const fs::path below = place.lexically_relative(fs::weakly_canonical(path, error));
    return fs::is_directory(path, error) && std::none_of(below.begin(), below.end(), IsHiddenName);
  });
}

std::string NameOfFiles(const std::vector<std::string>& paths) {
  const std::string first = paths[0] == "-" ? "standard input" : Printable(paths[0]);
  return paths.size() == 1 ? first : fmt::format("{} (and {} more)", first, paths.size() - 1);
}

}  // namespace factord::cli
