// Pagination of List requests.

#ifndef FACTORD_SERVICE_RPC_PAGES_H_
#define FACTORD_SERVICE_RPC_PAGES_H_

#include <algorithm>
#include <functional>
#include <span>
#include <vector>

#include "status/errors.h"

namespace factord::service {

// Returns the page of `all` that a List request asks for. `all` must be sorted by name. If more
// entries follow, sets the response's token to the last name on the page.
template <typename Entry, typename NameOf, typename Request, typename Response>
absl::StatusOr<std::span<const Entry>> TakePage(const std::vector<Entry>& all, NameOf name_of,
                                                const Request& request, Response& response) {
  if (request.page_size() < 0) {
    return InvalidArgument("page_size is {}; it must not be negative", request.page_size());
  }
  const size_t size = request.page_size() == 0 ? 100 : std::min(request.page_size(), 1000);
  const std::span<const Entry> rest(
      std::ranges::upper_bound(all, request.page_token(), {}, name_of), all.end());
  if (rest.size() <= size) return rest;
  response.set_next_page_token(std::invoke(name_of, rest[size - 1]));
  return rest.first(size);
}

}  // namespace factord::service

#endif  // FACTORD_SERVICE_RPC_PAGES_H_
