#include "cli/commands/client_flags.h"

#include "status/errors.h"

namespace factord::cli {
namespace {

// No flag takes the token itself, which other users could then see.
void AddCredentialFlags(CLI::App& app, CredentialOptions& options) {
  CLI::App& group = *app.add_option_group("Access", "Each has a variable too, such as FACTORD_CA");
  const auto add = [&](const char* name, const char* variable, const char* type, std::string& value,
                       const char* help) {
    value = VariableOr(variable);
    group.add_option(name, value, help)->type_name(type);
  };
  options.token = VariableOr("FACTORD_TOKEN");
  add("--token-file", "FACTORD_TOKEN_FILE", "FILE", options.token_file,
      "The bearer token; or set FACTORD_TOKEN to it");
  const std::string tls = VariableOr("FACTORD_TLS", "0");
  options.tls = tls != "0" && tls != "false";
  group.add_flag("--tls", options.tls, "Use TLS, as the flags below do too");
  add("--ca", "FACTORD_CA", "FILE", options.ca, "Trust these authorities, and not the system's");
  add("--cert", "FACTORD_CERT", "FILE", options.certificate,
      "The client's certificate, for mutual TLS");
  add("--key", "FACTORD_KEY", "FILE", options.key, "Its key");
  add("--server-name", "FACTORD_SERVER_NAME", "NAME", options.server_name,
      "The name in the server's certificate");
}

}  // namespace

Target& AddClientFlags(Command& command) {
  CLI::App& app = command.app();
  auto& target = command.NewOptions<Target>();
  auto& credentials = command.NewOptions<CredentialOptions>();
  AddCredentialFlags(app, credentials);
  target.server = VariableOr("FACTORD_SERVER", target.server);
  app.add_option("--server", target.server, "The server's gRPC address; also FACTORD_SERVER")
      ->capture_default_str();
  app.add_option("--retry", target.retry_seconds,
                 "Seconds to wait for a server that goes away during the command")
      ->check(CLI::Range(0, 300))
      ->capture_default_str();
  AddJsonFlag(app, target.json);
  command.OnRun([&] {
    ASSIGN_OR_RETURN(target.credentials, Credentials::Load(credentials));
    return absl::OkStatus();
  });
  return target;
}

Target& AddModelFlags(Command& command) {
  Target& target = AddClientFlags(command);
  command.app().add_option("MODEL", target.model, "The model's name")->required();
  return target;
}

void AddMinVersion(CLI::App& app, uint64_t& version) {
  app.add_option("--min-version", version,
                 "Answer from this version or a later one, such as a write printed")
      ->type_name("N")
      ->check(CLI::NonNegativeNumber);
}

}  // namespace factord::cli
