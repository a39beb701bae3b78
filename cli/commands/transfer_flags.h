// The flags of the commands that copy a whole model: export, import and checkpoint restore.

#ifndef FACTORD_CLI_COMMANDS_TRANSFER_FLAGS_H_
#define FACTORD_CLI_COMMANDS_TRANSFER_FLAGS_H_

#include <CLI/CLI.hpp>

#include <optional>

namespace factord::cli {

enum class Format { kCheckpoint, kSafetensors, kParams };

struct ModelFile {
  std::string path;  // "-" is a standard stream.
  std::optional<Format> format;
};

inline void AddModelFile(CLI::App& app, ModelFile& file) {
  static const std::map<std::string, Format> formats = {{"checkpoint", Format::kCheckpoint},
                                                        {"safetensors", Format::kSafetensors},
                                                        {"params", Format::kParams}};
  app.add_option("FILE", file.path, "The file; - is standard input or output")->required();
  app.add_option_function<std::string>(
         "--format", [&file](const std::string& name) { file.format = formats.at(name); },
         "By default, what the file's name or its first bytes say")
      ->check(CLI::IsMember(formats));
}

inline void AddWithDetails(CLI::App& app, bool& with_details) {
  app.add_flag("--with-details", with_details,
               "Also bring back its titles, tags and stock, in place of today's");
}

inline void AddWithForgotten(CLI::App& app, bool& with_forgotten) {
  app.add_flag("--with-forgotten", with_forgotten,
               "Also bring back what the model has forgotten since");
}

}  // namespace factord::cli

#endif  // FACTORD_CLI_COMMANDS_TRANSFER_FLAGS_H_
