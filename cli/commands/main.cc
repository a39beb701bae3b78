// The command line: flags in, a command's status out as the exit code.

#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>
#include <openssl/crypto.h>
#include <CLI/CLI.hpp>

#include <cstdlib>
#include <functional>

#include "cli/commands/commands.h"
#include "cli/commands/file_flags.h"
#include "cli/commands/serve_flags.h"
#include "cli/io/output.h"
#include "status/errors.h"
#include "status/text.h"

namespace factord::cli {
namespace {

constexpr int kFailure = 1;
constexpr int kWrongUsage = 2;

void ReadVariable(const char* name, std::string& value) {
  const char* const text = std::getenv(name);
  if (text != nullptr && *text != '\0') value = text;
}

void Repeatable(CLI::App& app, const char* name, const char* type, std::vector<std::string>& values,
                const char* help) {
  app.add_option(name, values, help)->type_name(type)->allow_extra_args(false);
}

class CommandLine {
 public:
  CommandLine() {
    app_.set_version_flag("--version", "factord " FACTORD_VERSION);
    app_.require_subcommand(0, 1);
    // Not through CLI11, where an unused command's option would put it over the flag.
    ReadVariable("FACTORD_SERVER", target_.server);
    ReadVariable("FACTORD_DATA", serve_.data);
    ReadCredentialVariables();
    AddServe();
    AddFit();
    AddFileCommands();
    AddListCommands();
    AddModelCommands();
    AddCheckpoint();
    AddTransfers();
    AddDoctor();
  }

  int Run(int argc, char** argv) {
    try {
      const auto is_named = [&](const CLI::App* app) { return app->check_name(argv[1]); };
      if (argc > 1 && argv[1][0] != '-' && app_.get_subcommands(is_named).empty()) {
        throw CLI::ValidationError("there is no command " + Quoted(argv[1]));
      }
      app_.parse(argc, argv);
    } catch (const CLI::Success& request) {
      return app_.exit(request);
    } catch (const CLI::ParseError& error) {
      fmt::print(stderr, "factord: {}; see --help\n", Printable(error.what()));
      return kWrongUsage;
    }
    if (!command_) {
      fmt::print(stderr, "{}", app_.help());
      return kWrongUsage;
    }
    const absl::Status status = command_();
    if (status.ok()) return 0;
    if (!status.message().empty()) fmt::print(stderr, "factord: {}\n", MessageOf(status));
    return kFailure;
  }

 private:
  using Command = std::function<absl::Status()>;

  CLI::App& Add(CLI::App& parent, const char* name, const char* help, const Command& command) {
    return *parent.add_subcommand(name, help)->callback([this, command] { command_ = command; });
  }

  void ReadCredentialVariables() {
    ReadVariable("FACTORD_TOKEN", credentials_.token);
    ReadVariable("FACTORD_TOKEN_FILE", credentials_.token_file);
    ReadVariable("FACTORD_CA", credentials_.ca);
    ReadVariable("FACTORD_CERT", credentials_.certificate);
    ReadVariable("FACTORD_KEY", credentials_.key);
    ReadVariable("FACTORD_SERVER_NAME", credentials_.server_name);
    std::string tls = "0";
    ReadVariable("FACTORD_TLS", tls);
    credentials_.tls = tls != "0" && tls != "false";
  }

  // No flag takes the token itself, which other users could then see.
  void AddCredentials(CLI::App& app) {
    CLI::App& group =
        *app.add_option_group("Access", "Each has a variable too, such as FACTORD_CA");
    const auto add = [&](const char* name, const char* type, std::string& value, const char* help) {
      group.add_option(name, value, help)->type_name(type);
    };
    add("--token-file", "FILE", credentials_.token_file,
        "The bearer token; or set FACTORD_TOKEN to it");
    group.add_flag("--tls", credentials_.tls, "Use TLS, as the flags below do too");
    add("--ca", "FILE", credentials_.ca, "Trust these authorities, and not the system's");
    add("--cert", "FILE", credentials_.certificate, "The client's certificate, for mutual TLS");
    add("--key", "FILE", credentials_.key, "Its key");
    add("--server-name", "NAME", credentials_.server_name, "The name in the server's certificate");
  }

  CLI::App& AddClient(CLI::App& parent, const char* name, const char* help,
                      const Command& command) {
    CLI::App& app = Add(parent, name, help, [this, command] {
      ASSIGN_OR_RETURN(target_.credentials, Credentials::Load(credentials_));
      return command();
    });
    AddCredentials(app);
    app.add_option("--server", target_.server, "The server's gRPC address; also FACTORD_SERVER")
        ->capture_default_str();
    app.add_option("--retry", target_.retry_seconds,
                   "Seconds to wait for a server that goes away during the command")
        ->check(CLI::Range(0, 300))
        ->capture_default_str();
    app.add_flag("--json", target_.json, "Print JSON");
    return app;
  }

  CLI::App& AddOnModel(CLI::App& parent, const char* name, const char* help,
                       const Command& command) {
    CLI::App& app = AddClient(parent, name, help, command);
    app.add_option("MODEL", target_.model, "The model's name")->required();
    return app;
  }

  // A flag that sets the spec's enum field of the same name: "--task rate" is TASK_RATE.
  void AddSpecChoice(CLI::App& app, const std::string& name, const char* help) {
    const auto* field = v1::ModelSpec::descriptor()->FindFieldByName(name);
    std::map<std::string, int> values;
    for (int i = 1; i < field->enum_type()->value_count(); ++i) {
      const auto* value = field->enum_type()->value(i);
      values[ShortName(std::string(value->name()))] = value->number();
    }
    const auto set = [this, field, values](const std::string& choice) {
      v1::ModelSpec::GetReflection()->SetEnumValue(&spec_.flags, field, values.at(choice));
    };
    app.add_option_function<std::string>("--" + name, set, help)->check(CLI::IsMember(values));
  }

  // Naming a group again gives its device for the next replica.
  void Place(const std::vector<std::string>& assignments) {
    v1::Placement& placement = *spec_.flags.mutable_placement();
    for (const std::string& assignment : assignments) {
      const std::vector<std::string> parts = absl::StrSplit(assignment, '=');
      if (parts.size() != 2) throw CLI::ValidationError("--place", "give GROUP=DEVICE");
      v1::Devices& devices = (*placement.mutable_groups())[parts[0]];
      devices.add_devices(parts[1]);
      placement.set_replicas(std::max(placement.replicas(), devices.devices_size()));
    }
  }

  std::optional<v1::Placement> Placement() const {
    return spec_.flags.has_placement() ? std::optional(spec_.flags.placement()) : std::nullopt;
  }

  void AddPlace(CLI::App& app) {
    app.add_option_function<std::vector<std::string>>(
           "--place", [this](const auto& list) { Place(list); }, "Run a group on a device")
        ->type_name("GROUP=DEVICE")
        ->allow_extra_args(false);
  }

  void AddSpecFile(CLI::App& app) {
    app.add_option("--spec", spec_.path, "A JSON file with fields of the model's spec")
        ->type_name("FILE");
  }

  void AddServe() {
    const auto serve = [this] {
      RETURN_IF_ERROR(CheckAccessVariables());
      return Serve(serve_);
    };
    AddServeFlags(Add(app_, "serve", "Run a server", serve), serve_);
  }

  void AddWithForgotten(CLI::App& app) {
    app.add_flag("--with-forgotten", restore_.with_forgotten,
                 "Also bring back what the model has forgotten since");
  }

  void AddFit() {
    CLI::App& app = AddOnModel(app_, "fit", "Train a model afresh on its history and a file",
                               [this] { return Fit(target_, file_, spec_, fit_); });
    AddRowFile(app, file_);
    AddSpecChoice(app, "task", "Whether scores order items, as by default, or predict labels");
    AddSpecChoice(app, "kind", "The model's graph; a new model's is mf");
    AddSpecChoice(app, "solver", "How it learns; by default als for mf");
    AddSpecChoice(app, "precision", "That of the embeddings; bfloat16 halves their memory");
    AddSpecChoice(app, "loss", "What it lowers; for a new fm the labels decide");
    app.add_option_function<int>(
        "--factors", [this](int n) { spec_.flags.set_factors(n); }, "The width of the embeddings");
    app.add_option_function<int>(
        "--epochs", [this](int n) { spec_.flags.set_epochs(n); },
        "Passes over the rows; 0 chooses them");
    app.add_option_function<uint64_t>(
           "--seed", [this](uint64_t n) { spec_.flags.set_seed(n); }, "Decides every random choice")
        ->check([](const std::string& text) {
          uint64_t seed = 0;
          return std::string(absl::SimpleAtoi(text, &seed) ? "" : "give a whole number from 0");
        });
    AddPlace(app);
    AddSpecFile(app);
    app.add_flag("--replace", fit_.replace, "Drop the model's history first");
    app.add_flag("--force", fit_.force, "Publish it even if it is worse than the present model");
    app.add_flag("--detach", fit_.detach, "Print the job once it has begun, and leave it running");
  }

  void AddFileCommands() {
    CLI::App& train = AddOnModel(app_, "train", "Send a file's rows as live events",
                                 [this] { return Train(target_, file_, batch_size_); });
    AddRowFile(train, file_).required();
    train.add_option("--batch-size", batch_size_, "The most rows in one step")
        ->check(CLI::Range(1, 65536))
        ->capture_default_str();

    CLI::App& evaluate =
        AddOnModel(app_, "evaluate", "Measure a model on a file, beside a naive baseline",
                   [this] { return Evaluate(target_, file_); });
    AddRowFile(evaluate, file_).required();

    CLI::App& items =
        AddOnModel(app_, "items", "Load items' titles, tags and availability from a file",
                   [this] { return Items(target_, file_); });
    AddItemFile(items, file_).required();

    CLI::App& inspect = Add(app_, "inspect", "Show how a file is read; needs no server",
                            [this] { return Inspect(file_, target_.json); });
    AddRowFile(inspect, file_).required();
    inspect.add_flag("--json", target_.json, "Print JSON");
  }

  void AddMinVersion(CLI::App& app) {
    app.add_option("--min-version", target_.min_version,
                   "Answer from this version or a later one, such as a write printed")
        ->type_name("N")
        ->check(CLI::NonNegativeNumber);
  }

  void AddListCommands() {
    const auto add = [&](const char* name, const char* help, const Command& command) {
      CLI::App& app = AddOnModel(app_, name, help, command);
      app.add_option("-k", list_.k, "The most items in a list")
          ->check(CLI::Range(1, 10000))
          ->capture_default_str();
      Repeatable(app, "--require-tag", "TAG", list_.require_tags,
                 "Only items with this tag; repeat it to require more");
      Repeatable(app, "--exclude-tag", "TAG", list_.exclude_tags, "No items with this tag");
      Repeatable(app, "--candidate", "ITEM", list_.candidates,
                 "Only this item; repeat it to allow more");
      Repeatable(app, "--exclude", "ITEM", list_.exclude, "Not this item");
      AddMinVersion(app);
      AddExactIds(app, target_.exact_ids);
      return &app;
    };
    CLI::App& recommend = *add("recommend", "List the best items for users",
                               [this] { return Recommend(target_, list_); });
    Repeatable(recommend, "--recent", "ITEM", list_.recent,
               "An item that a user who is unknown has looked at");
    recommend.add_flag("--include-seen", list_.include_seen, "Allow items from the user's history");
    recommend.add_option("USER", list_.subjects, "The users' ids; none is a visitor who has no id");
    add("similar", "List the items that are most like an item",
        [this] { return Similar(target_, list_); })
        ->add_option("ITEM", list_.subjects, "The items' ids")
        ->required();
  }

  void AddModelCommands() {
    CLI::App& score = AddOnModel(app_, "score", "Score items for a user",
                                 [this] { return Score(target_, user_, items_); });
    AddMinVersion(score);
    AddExactIds(score, target_.exact_ids);
    score.add_option("USER", user_, "The user's id")->required();
    score.add_option("ITEM", items_, "The items' ids")->required();

    CLI::App& forget = AddOnModel(app_, "forget", "Erase users, items, or with both their pairs",
                                  [this] { return Forget(target_, users_, items_); });
    AddExactIds(forget, target_.exact_ids);
    CLI::App& whom = *forget.add_option_group("What to erase")->require_option(1, 0);
    Repeatable(whom, "--user", "ID", users_, "A user; repeat it for more");
    Repeatable(whom, "--item", "ID", items_, "An item; repeat it for more");

    CLI::App& create = AddOnModel(app_, "create", "Make an untrained model from a spec",
                                  [this] { return Create(target_, spec_); });
    create.add_option("SPEC", spec_.path,
                      "A JSON file; - is standard input. Default: plain tables");
    AddPlace(create);

    AddClient(app_, "models", "List the models, or show one", [this] {
      return Models(target_);
    }).add_option("MODEL", target_.model, "The model to show");

    CLI::App& call = AddClient(app_, "call", "Call any unary RPC with JSON",
                               [this] { return Call(target_, rpc_, request_); });
    call.add_option("RPC", rpc_, "Its short name")
        ->required()
        ->check(CLI::IsMember(UnaryRpcNames()));
    call.add_option("JSON", request_, "The request; - is standard input");
  }

  void AddCheckpoint() {
    CLI::App& parent =
        *app_.add_subcommand("checkpoint", "Save, list, restore or delete checkpoints")
             ->require_subcommand(1);
    const auto named = [&](const char* name, const char* help, const Command& command) {
      CLI::App& app = AddOnModel(parent, name, help, command);
      app.add_option("NAME", checkpoint_, "The checkpoint's name")->required();
      return &app;
    };
    named("save", "Save the model as it is",
          [this] { return SaveCheckpoint(target_, checkpoint_); });
    AddOnModel(parent, "list", "List its checkpoints", [this] { return ListCheckpoints(target_); });
    CLI::App& restore = *named("restore", "Roll it back, or fork it", [this] {
      return RestoreCheckpoint(target_, checkpoint_, restore_, Placement());
    });
    AddPlace(restore);
    restore
        .add_flag("--in-place", restore_.in_place,
                  "Free the live model first; calls fail meanwhile")
        ->excludes(
            restore.add_option("--into", restore_.into, "The name of a new model to restore into"));
    AddWithForgotten(restore);
    named("delete", "Delete one", [this] { return DeleteCheckpoint(target_, checkpoint_); });
  }

  void AddTransfers() {
    const auto add = [this](const char* name, const char* help, const Command& command) {
      CLI::App& app = AddOnModel(app_, name, help, command);
      app.add_option("FILE", file_.path, "The file; - is standard input or output")->required();
      static const std::map<std::string, Format> formats = {{"checkpoint", Format::kCheckpoint},
                                                            {"safetensors", Format::kSafetensors},
                                                            {"params", Format::kParams}};
      app.add_option_function<std::string>(
             "--format", [this](const std::string& format) { format_ = formats.at(format); },
             "By default, what the file's name or its first bytes say")
          ->check(CLI::IsMember(formats));
      return &app;
    };
    add("export", "Copy a model from the server to a file", [this] {
      return Export(target_, {file_.path, format_, checkpoint_});
    })->add_option("--checkpoint", checkpoint_, "Copy this checkpoint instead of the live model");

    CLI::App& app = *add("import", "Create or replace a model from a file", [this] {
      return Import(target_, {file_.path, format_, spec_, tables_, restore_.with_forgotten});
    });
    AddWithForgotten(app);
    AddSpecChoice(app, "task", "Whether scores order items, as by default, or predict labels");
    AddPlace(app);
    AddSpecFile(app);
    const auto name_tables = [this](const std::vector<std::string>& assignments) {
      for (const std::string& assignment : assignments) {
        const size_t sign = assignment.rfind('=');
        if (sign == std::string::npos) throw CLI::ValidationError("--table", "give TENSOR=TABLE");
        tables_[assignment.substr(0, sign)] = assignment.substr(sign + 1);
      }
    };
    app.add_option_function<std::vector<std::string>>(
           "--table", name_tables, "Name a tensor's table; with no TABLE, leave the tensor out")
        ->type_name("TENSOR=TABLE")
        ->allow_extra_args(false);
  }

  void AddDoctor() {
    CLI::App& app = Add(
        app_, "doctor", "Test the devices, and check the data directory of a stopped server",
        [this] { return Doctor(only_devices_ ? "" : serve_.data, target_.model, target_.json); });
    app.add_option("--data,DIR", serve_.data, "The directory; also FACTORD_DATA")
        ->capture_default_str();
    app.add_option("--cut-log", target_.model, "End this model's log before its damage")
        ->type_name("MODEL")
        ->excludes(app.add_flag("--devices", only_devices_, "Test the devices alone"));
    app.add_flag("--json", target_.json, "Print JSON");
  }

  CLI::App app_{"Trains and serves sparse recommendation models.", "factord"};
  Command command_;

  ServeOptions serve_;
  Target target_;
  CredentialOptions credentials_;
  ReadOptions file_;
  SpecOptions spec_;
  FitOptions fit_;
  ListOptions list_;
  std::optional<Format> format_;
  std::map<std::string, std::string> tables_;
  size_t batch_size_ = 256;
  std::string user_;
  std::vector<std::string> users_;
  std::vector<std::string> items_;
  std::string checkpoint_;
  RestoreOptions restore_;
  bool only_devices_ = false;
  std::string rpc_;
  std::string request_ = "{}";
};

}  // namespace
}  // namespace factord::cli

int main(int argc, char** argv) {
  // gRPC's threads outlive main, so OpenSSL must not tear itself down under them at exit.
  OPENSSL_init_crypto(OPENSSL_INIT_NO_ATEXIT, nullptr);
  // Errors reach the user as statuses, so gRPC's own log would only repeat them.
  setenv("GRPC_VERBOSITY", "NONE", /*overwrite=*/0);
  try {
    const int code = factord::cli::CommandLine().Run(argc, argv);
    if (std::fflush(stdout) == 0) return code;
    std::perror("factord: cannot write the output");
  } catch (const std::exception& error) {
    std::fprintf(stderr, "factord: %s\n", error.what());
  }
  return factord::cli::kFailure;
}
