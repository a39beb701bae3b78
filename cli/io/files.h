// The files that commands read and write whole. A path of "-" is a standard stream.

#ifndef FACTORD_CLI_IO_FILES_H_
#define FACTORD_CLI_IO_FILES_H_

#include <absl/status/statusor.h>

#include <cstdio>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "factord/v1/model.pb.h"

namespace factord::cli {

struct CloseFile {
  void operator()(std::FILE* file) const;
};
using File = std::unique_ptr<std::FILE, CloseFile>;

// From errno.
absl::Status Cannot(std::string_view verb, const std::string& path);

absl::StatusOr<File> OpenToRead(const std::string& path);

// Up to `count` bytes, and fewer only at the end. `path` is for the error, as below.
absl::StatusOr<std::string> ReadBytes(std::FILE* file, size_t count, const std::string& path);
absl::Status WriteBytes(std::FILE* file, std::string_view bytes, const std::string& path);

// False for standard input and for pipes.
bool CanReadTwice(const std::string& path);

// Whether output to `path` goes somewhere that cannot take it back.
bool IsStream(const std::string& path);

// An earlier file of that name stays until the new one is whole and on the disk. The new one is for
// its owner alone.
absl::Status WriteWhole(const std::string& path,
                        const std::function<absl::Status(std::FILE*)>& write);

// A file with no name, in TMPDIR.
absl::StatusOr<File> ScratchFile();
inline constexpr const char* kScratchFile = "a scratch file in TMPDIR";

// All of a file, by way of the page cache.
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

// A spec in JSON, or an empty one if there is no path, with the fields of `flags` over it.
absl::StatusOr<v1::ModelSpec> ReadSpec(const std::string& path, const v1::ModelSpec& flags);

}  // namespace factord::cli

#endif  // FACTORD_CLI_IO_FILES_H_
