#ifndef FACTORD_CLI_READ_BYTE_READER_H_
#define FACTORD_CLI_READ_BYTE_READER_H_

#include <absl/status/statusor.h>

#include <memory>
#include <string>

#include "cli/io/files.h"
#include "cli/read/decompressor.h"

namespace factord::cli {

// Streams the bytes of a file or a pipe, unpacked if they are compressed. Errors after Open do not
// name the file.
class ByteReader {
 public:
  // "-" is standard input. Waits for the first bytes.
  static absl::StatusOr<ByteReader> Open(const std::string& path);

  // Appends a bounded number of bytes, which may be none. Returns false at the end.
  absl::StatusOr<bool> Read(std::string& out);

  // Whether Read can go on without its writer, after waiting up to this long.
  bool Ready(int milliseconds) const;

  // Returns a regular file with all the bytes, of which `head` have been read. That is the file
  // itself if it can be, and otherwise a scratch file.
  absl::StatusOr<File> TakeAsRegularFile(std::string head);

  const std::string& name() const { return name_; }

  // Returns "gzip", "zstd" or "".
  std::string compression() const { return decompressor_ ? decompressor_->name() : ""; }

 private:
  ByteReader(std::string name, std::FILE* file) : name_(std::move(name)), file_(file) {}

  absl::Status Fetch();
  bool has_bytes() const {
    return !input_.empty() || (decompressor_ && decompressor_->holds_output());
  }

  std::string name_;
  File file_;          // Only its descriptor is read.
  std::string input_;  // Fetched, and not yet passed on.
  bool at_end_ = false;
  std::unique_ptr<Decompressor> decompressor_;
};

}  // namespace factord::cli

#endif  // FACTORD_CLI_READ_BYTE_READER_H_
