#include "cli/read/encoding.h"

#include <absl/strings/str_replace.h>
#include <iconv.h>

#include <array>
#include <cerrno>
#include <cstdint>

#include "status/errors.h"
#include "status/text.h"

namespace factord::cli {

using namespace std::string_view_literals;

std::string MarkedEncoding(std::string_view head) {
  if (head.starts_with("\xff\xfe\0\0"sv)) return "UTF-32LE";
  if (head.starts_with("\0\0\xfe\xff"sv)) return "UTF-32BE";
  if (head.starts_with("\xff\xfe")) return "UTF-16LE";
  if (head.starts_with("\xfe\xff")) return "UTF-16BE";
  return head.starts_with("\xef\xbb\xbf") ? "UTF-8" : "";
}

absl::Status CheckIsText(std::string_view head) {
  constexpr std::array<std::pair<std::string_view, std::string_view>, 6> kFormats = {{
      {"PK\x03\x04", "a zip archive or a spreadsheet; unpack it, or save it as CSV"},
      {"\xd0\xcf\x11\xe0", "a spreadsheet; save it as CSV"},
      {"Obj\x01", "Avro; save it as Parquet"},
      {"BZh91AY", "compressed with bzip2; pipe it through bzcat, with - as the file"},
      {"\xfd\x37zXZ", "compressed with xz; pipe it through xzcat, with - as the file"},
      {"ARROW1\0"sv, "a Feather file; save it as Parquet"},
  }};
  for (const auto& [magic, what] : kFormats) {
    if (head.starts_with(magic)) return InvalidArgument("it is {}", what);
  }
  return absl::OkStatus();
}

absl::StatusOr<Decoder> Decoder::From(const std::string& encoding) {
  // Python's spellings, such as latin-1, are iconv's without the dashes.
  for (const std::string& name : {encoding, absl::StrReplaceAll(encoding, {{"-", ""}})}) {
    iconv_t handle = iconv_open("UTF-8", name.c_str());
    if (reinterpret_cast<intptr_t>(handle) == -1) continue;
    Decoder decoder;
    decoder.iconv_.reset(handle, iconv_close);
    return decoder;
  }
  return InvalidArgument("there is no encoding {}; `iconv -l` lists them", Quoted(encoding));
}

bool Decoder::Decode(std::string& bytes, std::string& text) {
  const size_t kept = text.size();
  size_t unread = bytes.size();
  size_t room = 4 * unread;
  text.resize(kept + room);
  char* in = bytes.data();
  char* out = &text[kept];
  const bool valid = iconv(iconv_.get(), &in, &unread, &out, &room) != SIZE_MAX || errno != EILSEQ;
  text.resize(text.size() - room);
  bytes.erase(0, bytes.size() - unread);
  return valid;
}

}  // namespace factord::cli
