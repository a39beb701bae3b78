#ifndef FACTORD_CLI_READ_DECOMPRESSOR_H_
#define FACTORD_CLI_READ_DECOMPRESSOR_H_

#include <absl/status/status.h>

#include <memory>
#include <string>
#include <string_view>

namespace factord::cli {

// As many bytes as it takes to tell a compression.
inline constexpr size_t kCompressionMarkBytes = 4;

// Unpacks a stream of frames of gzip or zstd.
class Decompressor {
 public:
  // Returns the one for a file that begins with `head`, or null if it is not compressed.
  static std::unique_ptr<Decompressor> For(std::string_view head);

  virtual ~Decompressor() = default;

  virtual const char* name() const = 0;

  // Takes bytes from the front of `input`, and appends a bounded number to `out`.
  absl::Status Unpack(std::string& input, std::string& out);

  bool in_frame() const { return in_frame_; }

  // Whether Unpack may have more to give without more input.
  bool holds_output() const { return holds_output_; }

 protected:
  struct Progress {
    size_t read = 0;
    size_t written = 0;
    bool frame_ended = false;
    const char* damage = nullptr;
  };

  virtual Progress Step(std::string_view input, char* out, size_t room) = 0;

 private:
  bool in_frame_ = false;
  bool holds_output_ = false;
};

}  // namespace factord::cli

#endif  // FACTORD_CLI_READ_DECOMPRESSOR_H_
