#include "cli/read/line_reader.h"

#include <algorithm>
#include <cstdint>

#include "status/errors.h"
#include "status/text.h"

namespace factord::cli {
namespace {

constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";

absl::Status NotIn(const std::string& encoding) {
  return InvalidArgument(
      "it is not {}; name the file's encoding, such as --encoding windows-1252 for Western "
      "Europe's",
      Printable(encoding));
}

// The first LF or CR from `start` on, or the text's size. The window keeps a file that has only
// one of the two from being searched far ahead for the other.
size_t LineEnd(std::string_view text, size_t start) {
  constexpr size_t kWindow = 256;
  for (; start < text.size(); start += kWindow) {
    const std::string_view window = text.substr(start, kWindow);
    const size_t feed = window.find('\n');
    const size_t end = std::min(feed, window.substr(0, feed).find('\r'));
    if (end != std::string_view::npos) return start + end;
  }
  return text.size();
}

}  // namespace

absl::StatusOr<LineReader> LineReader::Open(ByteReader bytes, std::string head,
                                            const std::string& encoding) {
  RETURN_IF_ERROR(Within(bytes.name(), CheckIsText(head)));
  std::string name = MarkedEncoding(head);
  if (name.empty()) name = encoding.empty() ? "UTF-8" : encoding;
  ASSIGN_OR_RETURN(Decoder decoder, Decoder::From(name));
  LineReader reader(std::move(bytes), std::move(name), std::move(decoder));
  reader.undecoded_ = std::move(head);
  reader.fault_ = reader.Decode();
  return reader;
}

absl::Status LineReader::Fill() {
  buffer_.erase(0, next_);
  next_ = 0;
  ASSIGN_OR_RETURN(const bool more, bytes_.Read(undecoded_));
  RETURN_IF_ERROR(Decode());
  if (!more && !undecoded_.empty()) return NotIn(encoding_);
  at_end_ = !more;
  return absl::OkStatus();
}

absl::Status LineReader::Decode() {
  return decoder_.Decode(undecoded_, buffer_) ? absl::OkStatus() : NotIn(encoding_);
}

absl::StatusOr<std::optional<std::string_view>> LineReader::Next(int patience) {
  while (true) {
    if (after_cr_ && next_ < buffer_.size()) {
      after_cr_ = false;
      if (buffer_[next_] == '\n') ++next_;
    }
    const std::string_view rest = std::string_view(buffer_).substr(next_);
    scanned_ = LineEnd(rest, scanned_);
    if (scanned_ > kMaxLineBytes) {
      fault_ = InvalidArgument("it is longer than the limit of {} bytes", kMaxLineBytes);
    } else if (scanned_ < rest.size() || (at_end_ && scanned_ > 0)) {
      const std::string_view line = rest.substr(0, scanned_);
      after_cr_ = rest.substr(scanned_).starts_with('\r');
      next_ += std::min(scanned_ + 1, rest.size());
      scanned_ = 0;
      ++line_number_;
      // Files that were joined have a mark at each start.
      return line.substr(line.starts_with(kByteOrderMark) ? kByteOrderMark.size() : 0);
    }
    if (!fault_.ok()) return Within(fmt::format("{}, line {}", name(), line_number_ + 1), fault_);
    if (at_end_ || (patience != kWaitForever && !bytes_.Ready(patience))) return std::nullopt;
    fault_ = Fill();
  }
}

}  // namespace factord::cli
