#include "cli/read/byte_reader.h"

#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <system_error>

#include "status/errors.h"
#include "status/text.h"

namespace factord::cli {
namespace {

constexpr size_t kFetchBytes = 64 << 10;

absl::Status FromErrno() { return NotFound("{}", std::generic_category().message(errno)); }

}  // namespace

absl::StatusOr<ByteReader> ByteReader::Open(const std::string& path) {
  const std::string name = path == "-" ? "standard input" : Printable(path);
  const std::string context = "cannot read " + name;
  std::FILE* const file = path == "-" ? stdin : std::fopen(path.c_str(), "rb");
  if (file == nullptr) return Within(context, FromErrno());
  ByteReader reader(name, file);
  while (reader.input_.size() < kCompressionMarkBytes && !reader.at_end_) {
    RETURN_IF_ERROR(Within(context, reader.Fetch()));
  }
  reader.decompressor_ = Decompressor::For(reader.input_);
  return reader;
}

absl::Status ByteReader::Fetch() {
  const size_t kept = input_.size();
  input_.resize(kept + kFetchBytes);
  ssize_t count = 0;
  do {
    count = read(fileno(file_.get()), &input_[kept], kFetchBytes);
  } while (count < 0 && errno == EINTR);
  input_.resize(kept + std::max<ssize_t>(count, 0));
  at_end_ = count == 0;
  return count < 0 ? FromErrno() : absl::OkStatus();
}

absl::StatusOr<bool> ByteReader::Read(std::string& out) {
  if (!has_bytes()) {
    if (!at_end_) RETURN_IF_ERROR(Fetch());
    if (at_end_ && decompressor_ && decompressor_->in_frame())
      return InvalidArgument("the {} data is cut short", compression());
    if (at_end_) return false;
  }
  if (decompressor_) {
    RETURN_IF_ERROR(decompressor_->Unpack(input_, out));
  } else {
    out += input_;
    input_.clear();
  }
  return true;
}

absl::StatusOr<File> ByteReader::TakeAsRegularFile(std::string head) {
  struct stat info {};
  if (fstat(fileno(file_.get()), &info) != 0) return FromErrno();
  if (S_ISREG(info.st_mode) && !decompressor_) return std::move(file_);
  ASSIGN_OR_RETURN(File copy, ScratchFile());
  for (bool more = true; more;) {
    RETURN_IF_ERROR(WriteBytes(copy.get(), head, kScratchFile));
    head.clear();
    ASSIGN_OR_RETURN(more, Read(head));
  }
  if (std::fflush(copy.get()) != 0) return Cannot("write", kScratchFile);
  return copy;
}

bool ByteReader::Ready(int milliseconds) const {
  if (at_end_ || has_bytes()) return true;
  pollfd input{.fd = fileno(file_.get()), .events = POLLIN};
  return poll(&input, 1, milliseconds) > 0;
}

}  // namespace factord::cli
