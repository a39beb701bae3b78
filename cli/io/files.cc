#include "cli/io/files.h"

#include <absl/cleanup/cleanup.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <system_error>

#include "status/errors.h"
#include "status/text.h"

namespace factord::cli {

namespace fs = std::filesystem;

void CloseFile::operator()(std::FILE* file) const {
  if (file != stdin && file != stdout) std::fclose(file);
}

absl::Status Cannot(std::string_view verb, const std::string& path) {
  return FailedPrecondition("cannot {} {}: {}", verb, Printable(path),
                            std::generic_category().message(errno));
}

absl::StatusOr<File> OpenToRead(const std::string& path) {
  File file(path == "-" ? stdin : std::fopen(path.c_str(), "rb"));
  if (file == nullptr) return Cannot("read", path);
  return file;
}

absl::StatusOr<std::string> ReadBytes(std::FILE* file, size_t count, const std::string& path) {
  constexpr size_t kChunkBytes = 1 << 20;
  std::string bytes;
  while (bytes.size() < count && std::feof(file) == 0 && std::ferror(file) == 0) {
    const size_t kept = bytes.size();
    bytes.resize(std::min(count, kept + kChunkBytes));
    bytes.resize(kept + std::fread(&bytes[kept], 1, bytes.size() - kept, file));
  }
  if (std::ferror(file) != 0) return Cannot("read", path);
  return bytes;
}

absl::Status WriteBytes(std::FILE* file, std::string_view bytes, const std::string& path) {
  if (std::fwrite(bytes.data(), 1, bytes.size(), file) == bytes.size()) return absl::OkStatus();
  return Cannot("write", path);
}

bool CanReadTwice(const std::string& path) {
  std::error_code error;
  return path != "-" && (fs::is_regular_file(path, error) || fs::is_directory(path, error));
}

bool IsStream(const std::string& path) {
  std::error_code error;
  return path == "-" || (fs::exists(path, error) && !fs::is_regular_file(path, error));
}

absl::Status WriteAtomically(const std::string& path,
                             const std::function<absl::Status(std::FILE*)>& write) {
  const auto fill = [&](const File& file) {
    if (file == nullptr) return Cannot("write", path);
    RETURN_IF_ERROR(write(file.get()));
    return std::fflush(file.get()) == 0 ? absl::OkStatus() : Cannot("write", path);
  };
  if (IsStream(path)) return fill(File(path == "-" ? stdout : std::fopen(path.c_str(), "wb")));

  constexpr std::string_view kSuffix = ".part";
  std::string temporary = fmt::format("{}.XXXXXX{}", path, kSuffix);
  const int descriptor = mkstemps(temporary.data(), kSuffix.size());  // With the mode 0600.
  if (descriptor < 0) return Cannot("write", path);
  const absl::Cleanup remove_temporary = [&] { std::remove(temporary.c_str()); };
  const File file(fdopen(descriptor, "wb"));
  RETURN_IF_ERROR(fill(file));
  if (fsync(descriptor) != 0 || std::rename(temporary.c_str(), path.c_str()) != 0) {
    return Cannot("write", path);
  }
  const File directory(std::fopen(fs::absolute(path).parent_path().c_str(), "r"));
  if (directory != nullptr && fsync(fileno(directory.get())) != 0) return Cannot("sync", path);
  return absl::OkStatus();
}

absl::StatusOr<File> ScratchFile() {
  const char* const directory = std::getenv("TMPDIR");
  std::string path = fmt::format("{}/factord-XXXXXX", directory != nullptr ? directory : "/tmp");
  const int descriptor = mkstemp(path.data());
  if (descriptor < 0) return Cannot("write", kScratchFile);
  unlink(path.c_str());
  File file(fdopen(descriptor, "w+b"));
  if (file == nullptr) return Cannot("write", kScratchFile);
  return file;
}

absl::StatusOr<MappedFile> MappedFile::Map(std::FILE* file, std::string_view head,
                                           const std::string& path) {
  struct stat info {};
  if (fstat(fileno(file), &info) != 0) return Cannot("read", path);
  if (!S_ISREG(info.st_mode)) {
    ASSIGN_OR_RETURN(const File copy, ScratchFile());
    for (std::string bytes(head); !bytes.empty();) {
      RETURN_IF_ERROR(WriteBytes(copy.get(), bytes, kScratchFile));
      ASSIGN_OR_RETURN(bytes, ReadBytes(file, 1 << 20, path));
    }
    if (std::fflush(copy.get()) != 0) return Cannot("write", kScratchFile);
    return Map(copy.get(), head, kScratchFile);
  }
  MappedFile mapped;
  const size_t size = mapped.size_ = info.st_size;
  if (size == 0) return mapped;
  void* const data = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, fileno(file), 0);
  if (data == MAP_FAILED) return Cannot("read", path);
  mapped.data_.reset(static_cast<const char*>(data),
                     [data, size](const char* /*same*/) { munmap(data, size); });
  return mapped;
}

}  // namespace factord::cli
