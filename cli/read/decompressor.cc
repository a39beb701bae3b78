#include "cli/read/decompressor.h"

#include <zlib.h>
#include <zstd.h>

#include "status/errors.h"

namespace factord::cli {
namespace {

class Gzip final : public Decompressor {
 public:
  Gzip() { inflateInit2(&stream_, 16 + MAX_WBITS); }  // If it fails, so does inflate.
  ~Gzip() override { inflateEnd(&stream_); }
  Gzip(const Gzip&) = delete;
  Gzip& operator=(const Gzip&) = delete;

  const char* name() const override { return "gzip"; }

 private:
  Progress Step(std::string_view input, char* out, size_t room) override {
    if (!in_frame()) inflateReset(&stream_);
    stream_.next_in = reinterpret_cast<Bytef*>(const_cast<char*>(input.data()));
    stream_.avail_in = input.size();
    stream_.next_out = reinterpret_cast<Bytef*>(out);
    stream_.avail_out = room;
    const int result = inflate(&stream_, Z_NO_FLUSH);
    if (result != Z_OK && result != Z_STREAM_END && result != Z_BUF_ERROR)
      return {.damage = stream_.msg == nullptr ? zError(result) : stream_.msg};
    return {input.size() - stream_.avail_in, room - stream_.avail_out, result == Z_STREAM_END};
  }

  z_stream stream_{};
};

class Zstd final : public Decompressor {
 public:
  const char* name() const override { return "zstd"; }

 private:
  Progress Step(std::string_view input, char* out, size_t room) override {
    ZSTD_inBuffer from{input.data(), input.size(), 0};
    ZSTD_outBuffer to{out, room, 0};
    const size_t result = ZSTD_decompressStream(stream_.get(), &to, &from);
    if (ZSTD_isError(result) != 0) return {.damage = ZSTD_getErrorName(result)};
    return {from.pos, to.pos, result == 0};
  }

  const std::unique_ptr<ZSTD_DStream, decltype(&ZSTD_freeDStream)> stream_{ZSTD_createDStream(),
                                                                           ZSTD_freeDStream};
};

}  // namespace

std::unique_ptr<Decompressor> Decompressor::For(std::string_view head) {
  if (head.starts_with("\x1f\x8b")) return std::make_unique<Gzip>();
  // pzstd begins with a frame to skip.
  if (head.starts_with("\x28\xb5\x2f\xfd") || head.starts_with("\x50\x2a\x4d\x18"))
    return std::make_unique<Zstd>();
  return nullptr;
}

absl::Status Decompressor::Unpack(std::string& input, std::string& out) {
  constexpr size_t kRoom = 64 << 10;
  if (!in_frame_) {
    input.erase(0, input.find_first_not_of('\0'));  // Archivers pad to whole blocks.
    if (input.empty()) return absl::OkStatus();
  }
  const size_t kept = out.size();
  out.resize(kept + kRoom);
  const Progress progress = Step(input, &out[kept], kRoom);
  out.resize(kept + progress.written);
  if (progress.damage != nullptr)
    return InvalidArgument("the {} data is damaged ({})", name(), progress.damage);
  input.erase(0, progress.read);
  in_frame_ = !progress.frame_ended;
  holds_output_ = in_frame_ && progress.written == kRoom;
  return absl::OkStatus();
}

}  // namespace factord::cli
