// The handler of Evaluate.

#ifndef FACTORD_SERVICE_HANDLERS_EVALUATE_H_
#define FACTORD_SERVICE_HANDLERS_EVALUATE_H_

#include <memory>

#include "service/rpc/call.h"

namespace factord::service {

std::unique_ptr<Upload> OpenEvaluate(const Context& context);

}  // namespace factord::service

#endif  // FACTORD_SERVICE_HANDLERS_EVALUATE_H_
