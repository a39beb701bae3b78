#ifndef FACTORD_SERVICE_HTTP_GROWING_BODY_H_
#define FACTORD_SERVICE_HTTP_GROWING_BODY_H_

#include <boost/beast/http/string_body.hpp>
#include <boost/optional.hpp>

#include <cstddef>
#include <cstdint>
#include <string>

namespace factord::service {

// A Beast string body that reserves the stated Content-Length only after 2 MiB have arrived, so
// that a header alone takes no memory.
// NOLINTBEGIN(readability-identifier-naming): Beast chooses the names.
struct GrowingBody : boost::beast::http::string_body {
  class reader : public boost::beast::http::string_body::reader {
   public:
    template <typename Header>
    reader(Header& header, std::string& body)
        : boost::beast::http::string_body::reader(header, body), body_(body) {}

    void init(const boost::optional<uint64_t>& length, boost::system::error_code& error) {
      length_ = length.value_or(0);
      error = {};
    }

    template <typename Buffers>
    size_t put(const Buffers& buffers, boost::system::error_code& error) {
      constexpr size_t kReserveAfterBytes = 2 << 20;
      if (body_.size() > kReserveAfterBytes && body_.capacity() < length_) body_.reserve(length_);
      return boost::beast::http::string_body::reader::put(buffers, error);
    }

   private:
    std::string& body_;
    uint64_t length_ = 0;
  };
};
// NOLINTEND(readability-identifier-naming)

}  // namespace factord::service

#endif  // FACTORD_SERVICE_HTTP_GROWING_BODY_H_
