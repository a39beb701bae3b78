#ifndef FACTORD_SERVICE_EVALUATE_HANDLER_H_
#define FACTORD_SERVICE_EVALUATE_HANDLER_H_

#include <memory>

#include "service/call.h"

namespace factord::service {

std::unique_ptr<Upload> OpenEvaluate(const Backend& backend);

}  // namespace factord::service

#endif  // FACTORD_SERVICE_EVALUATE_HANDLER_H_
