#include "kvstore/cluster/shared_files.h"

#include <algorithm>
#include <charconv>

#include "kvstore/cluster/cells.h"
#include "kvstore/file/draft.h"
#include "status/errors.h"
#include "status/text.h"

namespace factord::kvstore::cluster {
namespace {

constexpr uint64_t kChunkBytes = 1 << 20;

// Removes one name from a directory, or all, and leaves a receipt: the request, and then the
// locations of the chunks that are to go. KEYS: the directory and the receipt.
constexpr Script kUnnameScript{R"(
local name, request, time = unpack(ARGV)
redis.call('RPUSH', KEYS[2], request)
redis.call('EXPIRE', KEYS[2], time)
for _, file in ipairs(name == '' and redis.call('HKEYS', KEYS[1]) or {name}) do
  local chunks = redis.call('HGET', KEYS[1], file)
  if chunks then redis.call('RPUSH', KEYS[2], chunks) redis.call('HDEL', KEYS[1], file) end
end)"};

std::string DirectoryKey(const Valkey& valkey, const std::string& name) {
  return fmt::format("{}:files:{}", valkey.prefix(), name);
}

// The braces put it in the directory's slot.
std::string ReceiptKey(const Valkey& valkey, const std::string& name, uint64_t id) {
  return fmt::format("{}:removal:{{{}}}:{:016x}", valkey.prefix(), DirectoryKey(valkey, name), id);
}

// The location of a file's bytes. A directory is a hash from names to these.
struct Chunks {
  static Chunks Parse(std::string_view text) {
    Chunks chunks{std::string(text.substr(0, text.find(' ')))};
    std::from_chars(text.data() + text.find(' ') + 1, text.data() + text.size(), chunks.size);
    return chunks;
  }

  std::string ToString() const { return fmt::format("{} {}", prefix, size); }
  std::string KeyAt(uint64_t offset) const {
    return fmt::format("{}:{}", prefix, offset / kChunkBytes);
  }

  absl::Status ForAll(const char* verb, Valkey& valkey) const {
    std::vector<Command> commands;
    for (uint64_t offset = 0; offset < size; offset += kChunkBytes)
      commands.push_back({verb, KeyAt(offset)});
    return valkey.RunAll(commands, Confirm::kDurable).status();
  }

  std::string prefix;
  uint64_t size = 0;
};

class SharedFile final : public File {
 public:
  SharedFile(Valkey& valkey, Path path, Chunks chunks)
      : valkey_(valkey), path_(std::move(path)), chunks_(std::move(chunks)) {}

  const Path& path() const override { return path_; }
  absl::StatusOr<uint64_t> Size() const override { return chunks_.size; }

  absl::Status Read(uint64_t offset, std::span<char> out) const override {
    while (!out.empty()) {
      const uint64_t first = offset % kChunkBytes;
      const uint64_t count = std::min(out.size(), kChunkBytes - first);
      ASSIGN_OR_RETURN(const Answer bytes,
                       valkey_.Run({"GETRANGE", chunks_.KeyAt(offset), std::to_string(first),
                                    std::to_string(first + count - 1)}));
      if (bytes.text().size() != count)
        return DataLoss("Valkey lacks a part of {}", Printable(path_.filename().string()));
      std::ranges::copy(bytes.text(), out.begin());
      offset += count;
      out = out.subspan(count);
    }
    return absl::OkStatus();
  }

  absl::Status Write(uint64_t /*offset*/, std::span<const std::string_view> /*pieces*/) override {
    return ReadOnly();
  }
  absl::Status Truncate(uint64_t /*size*/) override { return ReadOnly(); }
  absl::Status Sync() override { return ReadOnly(); }

 private:
  static absl::Status ReadOnly() { return Internal("a file in Valkey can only be read"); }

  Valkey& valkey_;
  const Path path_;
  const Chunks chunks_;
};

class SharedFileSystem final : public FileSystem {
 public:
  SharedFileSystem(FileSystem& local, Path shared, Valkey& valkey)
      : local_(local), shared_(std::move(shared)), valkey_(valkey) {}

  absl::StatusOr<std::unique_ptr<File>> Open(const Path& path, Mode mode) override {
    if (!IsFile(path)) return local_.Open(path, mode);
    ASSIGN_OR_RETURN(Chunks chunks, Find(path));
    return std::make_unique<SharedFile>(valkey_, path, std::move(chunks));
  }

  absl::StatusOr<bool> Exists(const Path& path) override {
    if (!IsFile(path) && !IsDirectory(path)) return local_.Exists(path);
    const Command ask =
        IsFile(path) ? Command{"HEXISTS", KeyOf(path.parent_path()), path.filename().string()}
                     : Command{"EXISTS", KeyOf(path)};
    ASSIGN_OR_RETURN(const Answer exists, valkey_.Run(ask));
    return exists.number() > 0;
  }

  absl::StatusOr<std::vector<std::string>> List(const Path& directory) override {
    ASSIGN_OR_RETURN(std::vector<std::string> names, local_.List(directory));
    if (!IsDirectory(directory)) return names;
    std::erase_if(names, [](const std::string& name) { return !IsDraft(name); });
    ASSIGN_OR_RETURN(const Answer shared, valkey_.Run({"HKEYS", KeyOf(directory)}));
    for (size_t i = 0; i < shared.size(); ++i) names.emplace_back(shared[i].text());
    std::ranges::sort(names);
    return names;
  }

  absl::Status MakeDirectory(const Path& path) override { return local_.MakeDirectory(path); }

  absl::Status Rename(const Path& from, const Path& to) override {
    if (IsFile(from) || IsDirectory(from))
      return RemoveFor(Tombstone::At(to).value_or(Tombstone()).request, from);
    if (!IsFile(to)) return local_.Rename(from, to);
    RETURN_IF_ERROR(Upload(from, to));
    return local_.Remove(from);
  }

  absl::Status Remove(const Path& path) override {
    return IsFile(path) || IsDirectory(path) ? RemoveFor({}, path) : local_.Remove(path);
  }

  absl::Status SyncDirectory(const Path& path) override {
    return IsDirectory(path) ? absl::OkStatus() : local_.SyncDirectory(path);
  }

  void MakePrivate(const Path& path) override { local_.MakePrivate(path); }

 private:
  bool IsDirectory(const Path& path) const {
    return path.parent_path() == shared_ && !IsDraft(path.filename().string());
  }
  bool IsFile(const Path& path) const {
    return IsDirectory(path.parent_path()) && !IsDraft(path.filename().string());
  }
  std::string KeyOf(const Path& directory) const {
    return DirectoryKey(valkey_, directory.filename());
  }

  absl::Status RemoveFor(const storage::v1::Request& request, const Path& path) {
    const Path directory = IsFile(path) ? path.parent_path() : path;
    const uint64_t id = request.id() == 0 ? NewStamp() : request.id();
    const Command unname(kUnnameScript,
                         {KeyOf(directory), ReceiptKey(valkey_, directory.filename(), id)},
                         {IsFile(path) ? path.filename().string() : "", request.SerializeAsString(),
                          std::to_string(RecentRequests::kWindowSeconds)});
    absl::Status status = valkey_.Run(unname, Confirm::kDurable).status();
    status.Update(FinishRemoval(valkey_, directory.filename(), id).status());  // It may have run.
    if (!IsFile(path)) status.Update(local_.Remove(path));
    return status;
  }

  absl::StatusOr<Chunks> Find(const Path& path) {
    ASSIGN_OR_RETURN(const Answer found,
                     valkey_.Run({"HGET", KeyOf(path.parent_path()), path.filename().string()}));
    if (!found.text().empty()) return Chunks::Parse(found.text());
    return NotFound("Valkey has no file {}", Printable(path.filename().string()));
  }

  // Until all are there the chunks expire, so a node that dies leaves none for good.
  absl::Status SendChunks(const File& file, const Chunks& chunks) {
    for (uint64_t offset = 0; offset < chunks.size; offset += kChunkBytes) {
      std::string chunk(std::min(kChunkBytes, chunks.size - offset), '\0');
      RETURN_IF_ERROR(file.Read(offset, chunk));
      RETURN_IF_ERROR(
          valkey_.Run({"SET", chunks.KeyAt(offset), chunk, "EX", "86400"}, Confirm::kDurable)
              .status());
    }
    return chunks.ForAll("PERSIST", valkey_);
  }

  absl::Status Upload(const Path& from, const Path& to) {
    ASSIGN_OR_RETURN(const auto file, local_.Open(from, Mode::kRead));
    Chunks chunks{fmt::format("{}:file:{:016x}", valkey_.prefix(), NewStamp())};
    ASSIGN_OR_RETURN(chunks.size, file->Size());
    absl::Status status = SendChunks(*file, chunks);
    if (status.ok()) {
      const auto named = valkey_.Run(
          {"HSETNX", KeyOf(to.parent_path()), to.filename().string(), chunks.ToString()},
          Confirm::kDurable);
      if (absl::IsUnavailable(named.status()) || (named.ok() && named->number() == 1))
        return named.status();
      status = named.ok() ? AlreadyExists("Valkey has a file {} already",
                                          Printable(to.filename().string()))
                          : named.status();
    }
    chunks.ForAll("UNLINK", valkey_).IgnoreError();
    return status;
  }

  FileSystem& local_;
  const Path shared_;
  Valkey& valkey_;
};

}  // namespace

absl::StatusOr<std::optional<storage::v1::Request>> FinishRemoval(Valkey& valkey,
                                                                  const std::string& name,
                                                                  uint64_t id) {
  ASSIGN_OR_RETURN(const Answer receipt,
                   valkey.Run({"LRANGE", ReceiptKey(valkey, name, id), "0", "-1"}));
  storage::v1::Request request;
  if (receipt.size() == 0 || !request.ParseFromString(std::string(receipt[0].text())))
    return std::nullopt;
  for (size_t i = 1; i < receipt.size(); ++i)
    RETURN_IF_ERROR(Chunks::Parse(receipt[i].text()).ForAll("UNLINK", valkey));
  return request;
}

std::unique_ptr<FileSystem> SharedFiles(FileSystem& local, Path shared, Valkey& valkey) {
  return std::make_unique<SharedFileSystem>(local, std::move(shared), valkey);
}

}  // namespace factord::kvstore::cluster
