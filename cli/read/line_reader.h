#ifndef FACTORD_CLI_READ_LINE_READER_H_
#define FACTORD_CLI_READ_LINE_READER_H_

#include <absl/status/statusor.h>

#include <optional>
#include <string>
#include <string_view>

#include "cli/read/byte_reader.h"
#include "cli/read/encoding.h"

namespace factord::cli {

inline constexpr size_t kMaxLineBytes = 1 << 20;
inline constexpr int kWaitForever = -1;

// Streams the lines of a file as UTF-8. They may end in LF, CRLF or CR.
class LineReader {
 public:
  // The text is in the encoding that its byte-order mark names, or else in `encoding`, or else in
  // UTF-8. `head` is what has been read of the bytes, which is enough to hold that mark.
  static absl::StatusOr<LineReader> Open(ByteReader bytes, std::string head,
                                         const std::string& encoding);

  // The next line without its end, which lasts until the next call. Nothing after the last, or
  // if the writer pauses for `patience` milliseconds. An error names the file, and is final.
  absl::StatusOr<std::optional<std::string_view>> Next(int patience = kWaitForever);

  const std::string& name() const { return bytes_.name(); }
  const std::string& encoding() const { return encoding_; }
  size_t line_number() const { return line_number_; }

 private:
  LineReader(ByteReader bytes, std::string encoding, Decoder decoder)
      : bytes_(std::move(bytes)), encoding_(std::move(encoding)), decoder_(std::move(decoder)) {}

  absl::Status Fill();
  absl::Status Decode();

  ByteReader bytes_;
  std::string encoding_;
  Decoder decoder_;
  std::string undecoded_;
  std::string buffer_;
  size_t next_ = 0;     // In buffer_.
  size_t scanned_ = 0;  // Bytes from next_ that hold no line end.
  bool at_end_ = false;
  bool after_cr_ = false;
  absl::Status fault_;  // Reported once the lines before it have been.
  size_t line_number_ = 0;
};

}  // namespace factord::cli

#endif  // FACTORD_CLI_READ_LINE_READER_H_
