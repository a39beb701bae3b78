#include "service/rpc/request_key.h"

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>
#include <xxhash.h>
#if defined(__x86_64__) && __has_include(<xxh_x86dispatch.h>)
#include <xxh_x86dispatch.h>  // The same hashes, with the CPU's widest vectors.
#endif

#include <new>
#include <tuple>

namespace factord::service {

void Fingerprint::Free::operator()(XXH3_state_s* state) const { XXH3_freeState(state); }

Fingerprint::Fingerprint() : state_(XXH3_createState()) {
  if (state_ == nullptr) throw std::bad_alloc();
  XXH3_64bits_reset(state_.get());
}

void Fingerprint::Add(const Message& message) {
  // The message is hashed in pieces, so that a large request is not copied whole.
  struct Sink final : google::protobuf::io::CopyingOutputStream {
    explicit Sink(Fingerprint& owner) : fingerprint(owner) {}
    bool Write(const void* bytes, int size) override {
      fingerprint.Add({static_cast<const char*>(bytes), static_cast<size_t>(size)});
      return true;
    }
    Fingerprint& fingerprint;
  } sink(*this);

  Add(std::string(message.GetDescriptor()->name()));
  google::protobuf::io::CopyingOutputStreamAdaptor stream(&sink);
  google::protobuf::io::CodedOutputStream coded(&stream);
  coded.SetSerializationDeterministic(true);
  coded.EnableAliasing(true);  // Raw rows are hashed where they lie.
  std::ignore = message.SerializePartialToCodedStream(&coded);  // The sink cannot fail.
}

void Fingerprint::Add(std::string_view bytes) {
  XXH3_64bits_update(state_.get(), bytes.data(), bytes.size());
}

uint64_t Fingerprint::value() const { return XXH3_64bits_digest(state_.get()); }

}  // namespace factord::service
