#ifndef FACTORD_SERVICE_HTTP_STATUS_PAGE_H_
#define FACTORD_SERVICE_HTTP_STATUS_PAGE_H_

#include "service/http/routes.h"

namespace factord::service {

// Returns the status page: the files in service/http/page as one document, with a content security
// policy that lets it load nothing else.
const HttpResponse& StatusPage();

}  // namespace factord::service

#endif  // FACTORD_SERVICE_HTTP_STATUS_PAGE_H_
