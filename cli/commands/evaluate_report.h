// What `factord evaluate` prints.

#ifndef FACTORD_CLI_COMMANDS_EVALUATE_REPORT_H_
#define FACTORD_CLI_COMMANDS_EVALUATE_REPORT_H_

#include <string>

#include "factord/v1/model_service.pb.h"

namespace factord::cli {

void PrintEvaluation(const std::string& model, bool replayed, const v1::EvaluateResponse& result);

// Prints one object, in which counts are numbers and a measure that is absent is null.
void PrintEvaluationAsJson(const v1::EvaluateResponse& result);

}  // namespace factord::cli

#endif  // FACTORD_CLI_COMMANDS_EVALUATE_REPORT_H_
