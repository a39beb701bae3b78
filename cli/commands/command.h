// The tree of commands, and what the flags of any command may use.

#ifndef FACTORD_CLI_COMMANDS_COMMAND_H_
#define FACTORD_CLI_COMMANDS_COMMAND_H_

#include <absl/status/status.h>
#include <CLI/CLI.hpp>

#include <functional>
#include <memory>
#include <string>
#include <vector>

namespace factord::cli {

// The program or one of its commands. It owns the options that its flags write to.
class Command {
 public:
  explicit Command(CLI::App& app) : app_(app) {}

  CLI::App& app() const { return app_; }

  Command& AddSubcommand(const char* name, const char* help);

  // Returns a value that lives as long as the command.
  template <typename Options>
  Options& NewOptions(Options defaults = {}) {
    const auto options = std::make_shared<Options>(std::move(defaults));
    options_.push_back(options);
    return *options;
  }

  void OnRun(std::function<absl::Status()> step) { steps_.push_back(std::move(step)); }

  // Runs its steps in order until one fails, and then the subcommand that was parsed.
  absl::Status Run() const;

 private:
  CLI::App& app_;
  std::vector<std::shared_ptr<void>> options_;
  std::vector<std::function<absl::Status()>> steps_;
  std::vector<std::unique_ptr<Command>> subcommands_;
};

// Parses the arguments, runs the command that they name, and returns the exit code.
int RunProgram(const Command& program, int argc, char** argv);

// Each adds one command, and is defined in that command's file.
void AddServe(Command& program);
void AddFit(Command& program);
void AddTrain(Command& program);
void AddEvaluate(Command& program);
void AddItems(Command& program);
void AddInspect(Command& program);
void AddRecommend(Command& program);
void AddSimilar(Command& program);
void AddScore(Command& program);
void AddPredict(Command& program);
void AddHistory(Command& program);
void AddForget(Command& program);
void AddCreate(Command& program);
void AddModels(Command& program);
void AddCall(Command& program);
void AddCheckpoint(Command& program);
void AddExport(Command& program);
void AddImport(Command& program);
void AddDoctor(Command& program);

inline constexpr const char* kDefaultDataDirectory = "factord-data";

// Returns the environment variable, or `fallback` if it is unset or empty. The result serves as a
// flag's default, so the flag wins and --help shows the value in effect. CLI11's envname would
// instead apply the variable to the option of every command, even of those that do not run.
std::string VariableOr(const char* name, const std::string& fallback = "");

void AddJsonFlag(CLI::App& app, bool& json);

// Adds a flag that takes one value each time that it is given.
void AddRepeatableFlag(CLI::App& app, const char* name, const char* type,
                       std::vector<std::string>& values, const char* help);

// Validates a flag for CLI11, which would let a negative number wrap around.
std::string CheckUnsigned(const std::string& text);

}  // namespace factord::cli

#endif  // FACTORD_CLI_COMMANDS_COMMAND_H_
