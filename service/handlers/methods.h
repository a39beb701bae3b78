// The table of all RPCs.

#ifndef FACTORD_SERVICE_HANDLERS_METHODS_H_
#define FACTORD_SERVICE_HANDLERS_METHODS_H_

#include <string>
#include <vector>

#include "service/rpc/method.h"

namespace factord::service {

const std::vector<Method>& Methods();

// Returns the model that a request names, or "" if it names none. A stream's first message names it
// in its header.
std::string ModelNamedBy(const Message& request);

}  // namespace factord::service

#endif  // FACTORD_SERVICE_HANDLERS_METHODS_H_
