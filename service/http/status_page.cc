#include "service/http/status_page.h"

#include <absl/strings/escaping.h>
#include <absl/strings/str_replace.h>
#include <fmt/format.h>

#include "page_files.h"
#include "service/access/secrets.h"

namespace factord::service {

const HttpResponse& StatusPage() {
  static const HttpResponse page = {
      200,
      "text/html; charset=utf-8",
      absl::StrReplaceAll(kPageHtml, {{"{{style}}", kPageStyle},
                                      {"{{script}}", kPageScript},
                                      {"{{version}}", FACTORD_VERSION}}),
      {{"Content-Security-Policy",
        fmt::format("default-src 'none'; style-src 'sha256-{}'; script-src 'sha256-{}'; "
                    "connect-src 'self'; img-src data:; form-action 'none'; frame-ancestors 'none'",
                    absl::Base64Escape(Sha256(kPageStyle)),
                    absl::Base64Escape(Sha256(kPageScript)))}}};
  return page;
}

}  // namespace factord::service
