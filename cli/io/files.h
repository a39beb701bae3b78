// The files that commands read and write whole. A path of "-" is a standard stream.

#ifndef FACTORD_CLI_IO_FILES_H_
#define FACTORD_CLI_IO_FILES_H_

#include <absl/status/statusor.h>

#include <cstdio>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

namespace factord::cli {

struct CloseFile {
  void operator()(std::FILE* file) const;
};
using File = std::unique_ptr<std::FILE, CloseFile>;

// Returns "cannot VERB PATH", with the reason from errno.
absl::Status Cannot(std::string_view verb, const std::string& path);

absl::StatusOr<File> OpenToRead(const std::string& path);

// Reads `count` bytes, and fewer only at the end. Here and below, `path` is for the error.
absl::StatusOr<std::string> ReadBytes(std::FILE* file, size_t count, const std::string& path);
absl::Status WriteBytes(std::FILE* file, std::string_view bytes, const std::string& path);

// Returns false for standard input and for pipes.
bool CanReadTwice(const std::string& path);

// Returns whether output to `path` goes somewhere that cannot take it back.
bool IsStream(const std::string& path);

// Writes a temporary file that only its owner can read, syncs it, and renames it to `path`. A
// stream is written directly.
absl::Status WriteAtomically(const std::string& path,
                             const std::function<absl::Status(std::FILE*)>& write);

// Creates a file with no name, in TMPDIR.
absl::StatusOr<File> ScratchFile();
inline constexpr const char* kScratchFile = "a scratch file in TMPDIR";

// A read-only memory map of a whole file.
class MappedFile {
 public:
  // `head` is what has been read of it already. A pipe is first copied to a scratch file.
  static absl::StatusOr<MappedFile> Map(std::FILE* file, std::string_view head,
                                        const std::string& path);

  std::string_view bytes() const { return {data_.get(), size_}; }

 private:
  std::shared_ptr<const char> data_;
  size_t size_ = 0;
};

}  // namespace factord::cli

#endif  // FACTORD_CLI_IO_FILES_H_
