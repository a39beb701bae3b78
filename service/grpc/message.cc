#include "service/grpc/message.h"

#include <grpc/byte_buffer.h>
#include <grpcpp/support/proto_buffer_reader.h>
#include <grpcpp/support/slice.h>
#include <zlib.h>

#include <array>
#include <memory>
#include <string>
#include <type_traits>
#include <vector>

#include "proto/rpcs.h"
#include "proto/weight.h"
#include "status/errors.h"

namespace factord::service {
namespace {

// Reads the flag from the C struct, as the C++ class has no accessor for it. gRPC asserts that the
// class is just a pointer to that struct.
bool IsCompressed(const grpc::ByteBuffer& bytes) {
  static_assert(std::is_standard_layout_v<grpc::ByteBuffer> && sizeof(bytes) == sizeof(void*));
  const grpc_byte_buffer* const buffer = *reinterpret_cast<grpc_byte_buffer* const*>(&bytes);
  return buffer != nullptr && buffer->data.raw.compression != GRPC_COMPRESS_NONE;
}

absl::StatusOr<proto::Weight> WeighBuffer(grpc::ByteBuffer& bytes,
                                          const google::protobuf::Descriptor& type) {
  grpc::ProtoBufferReader reader(&bytes);
  return proto::WeighBinary(reader, type);
}

bool ParseBuffer(grpc::ByteBuffer& bytes, google::protobuf::Message& message) {
  grpc::ProtoBufferReader reader(&bytes);
  return message.ParseFromZeroCopyStream(&reader);
}

}  // namespace

absl::Status Decompress(grpc::ByteBuffer& bytes, size_t max_bytes, Claim& claim) {
  if (!IsCompressed(bytes) || bytes.Length() == 0) return absl::OkStatus();
  constexpr int kGzipOrDeflate = MAX_WBITS + 32;
  z_stream stream{};
  if (inflateInit2(&stream, kGzipOrDeflate) != Z_OK) return Internal("zlib does not start");
  const std::unique_ptr<z_stream, decltype(&inflateEnd)> closer(&stream, inflateEnd);

  std::vector<grpc::Slice> contents;
  {
    grpc::ProtoBufferReader reader(&bytes);
    std::array<Bytef, 32 << 10> piece;
    for (int result = Z_OK; result != Z_STREAM_END;) {
      const void* data = nullptr;
      for (int size = 0; stream.avail_in == 0 && reader.Next(&data, &size);) {
        stream.next_in = static_cast<Bytef*>(const_cast<void*>(data));
        stream.avail_in = size;
      }
      stream.next_out = piece.data();
      stream.avail_out = piece.size();
      result = inflate(&stream, Z_NO_FLUSH);
      if (result != Z_OK && result != Z_STREAM_END) {
        return InvalidArgument("the compressed message is damaged or cut short");
      }
      if (stream.total_out > max_bytes) {
        return ResourceExhausted("decompressed, the message is over the limit of {} bytes",
                                 max_bytes);
      }
      RETURN_IF_ERROR(claim.Resize(bytes.Length() + stream.total_out));
      contents.emplace_back(piece.data(), piece.size() - stream.avail_out);
    }
  }
  grpc::ByteBuffer(contents.data(), contents.size()).Swap(&bytes);
  return absl::OkStatus();
}

absl::StatusOr<size_t> ParseRequest(grpc::ByteBuffer& bytes, Claim& claim,
                                    google::protobuf::Message& request) {
  const google::protobuf::Descriptor& type = *request.GetDescriptor();
  RETURN_IF_ERROR(Decompress(bytes, proto::kMaxMessageBytes, claim));
  ASSIGN_OR_RETURN(const proto::Weight weight, WeighBuffer(bytes, type));
  RETURN_IF_ERROR(claim.ResizeForRequest(bytes.Length() + weight.parsing));
  if (!ParseBuffer(bytes, request)) {
    return InvalidArgument("the request is no valid {}: it is malformed, or a string is not UTF-8",
                           std::string(type.name()));
  }
  bytes.Clear();
  RETURN_IF_ERROR(claim.Resize(weight.parsed));
  return weight.parsed;
}

}  // namespace factord::service
