#include "cli/commands/command.h"

#include <absl/strings/numbers.h>

#include <cstdlib>

#include "status/errors.h"
#include "status/text.h"

namespace factord::cli {

Command& Command::AddSubcommand(const char* name, const char* help) {
  return *subcommands_.emplace_back(std::make_unique<Command>(*app_.add_subcommand(name, help)));
}

absl::Status Command::Run() const {
  for (const auto& step : steps_) RETURN_IF_ERROR(step());
  for (const auto& subcommand : subcommands_) {
    if (subcommand->app_.parsed()) return subcommand->Run();
  }
  return absl::OkStatus();
}

int RunProgram(const Command& program, int argc, char** argv) {
  constexpr int kWrongUsage = 2;
  CLI::App& app = program.app();
  try {
    const auto is_named = [&](const CLI::App* command) { return command->check_name(argv[1]); };
    if (argc > 1 && argv[1][0] != '-' && app.get_subcommands(is_named).empty()) {
      throw CLI::ValidationError("there is no command " + Quoted(argv[1]));
    }
    app.parse(argc, argv);
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::ParseError& error) {
    fmt::print(stderr, "factord: {}; see --help\n", Printable(error.what()));
    return kWrongUsage;
  }
  if (app.get_subcommands().empty()) {
    fmt::print(stderr, "{}", app.help());
    return kWrongUsage;
  }
  const absl::Status status = program.Run();
  if (status.ok()) return EXIT_SUCCESS;
  if (!status.message().empty()) fmt::print(stderr, "factord: {}\n", MessageOf(status));
  return EXIT_FAILURE;
}

std::string VariableOr(const char* name, const std::string& fallback) {
  const char* const text = std::getenv(name);
  return text != nullptr && *text != '\0' ? text : fallback;
}

void AddJsonFlag(CLI::App& app, bool& json) { app.add_flag("--json", json, "Print JSON"); }

void AddRepeatableFlag(CLI::App& app, const char* name, const char* type,
                       std::vector<std::string>& values, const char* help) {
  app.add_option(name, values, help)->type_name(type)->allow_extra_args(false);
}

std::string CheckUnsigned(const std::string& text) {
  uint64_t number = 0;
  return absl::SimpleAtoi(text, &number) ? "" : "give a whole number from 0";
}

}  // namespace factord::cli
