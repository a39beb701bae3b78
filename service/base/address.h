#ifndef FACTORD_SERVICE_BASE_ADDRESS_H_
#define FACTORD_SERVICE_BASE_ADDRESS_H_

#include <absl/status/statusor.h>

#include <cstdint>
#include <string>
#include <string_view>

namespace factord::service {

// A host and port to listen on. Port 0 asks for any free one.
struct Address {
  // Parses HOST:PORT, where an IPv6 host is in brackets.
  static absl::StatusOr<Address> Parse(std::string_view text);
  std::string ToString() const;

  std::string host;
  uint16_t port = 0;
};

}  // namespace factord::service

#endif  // FACTORD_SERVICE_BASE_ADDRESS_H_
