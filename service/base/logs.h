// The server's log, in text or JSON.

#ifndef FACTORD_SERVICE_BASE_LOGS_H_
#define FACTORD_SERVICE_BASE_LOGS_H_

#include <string>

namespace factord::service {

// Sends the log to standard error, one line an entry. `level` is debug, info, warn or error.
void OpenLog(bool json, const std::string& level);

// Prints a line on standard output, as a log entry if `json` is set.
void Announce(bool json, const std::string& text);

}  // namespace factord::service

#endif  // FACTORD_SERVICE_BASE_LOGS_H_
