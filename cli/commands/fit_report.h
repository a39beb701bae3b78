// What `factord fit` says about its job.

#ifndef FACTORD_CLI_COMMANDS_FIT_REPORT_H_
#define FACTORD_CLI_COMMANDS_FIT_REPORT_H_

#include <string>

#include "factord/v1/model_service.pb.h"

namespace factord::cli {

// Says what a job that has not ended is doing.
std::string ActivityOf(const v1::Job& job);

// Prints the result of a job that has succeeded. `columns` describes its file's, or is empty.
void PrintFitReport(const v1::Job& job, const std::string& columns,
                    const std::string& item_columns);

// Returns text such as "number" and "left out: it is empty".
std::string TypeText(v1::Datatype type, const std::string& reason);

}  // namespace factord::cli

#endif  // FACTORD_CLI_COMMANDS_FIT_REPORT_H_
