// The factord program, and the list of its commands.

#include <openssl/crypto.h>

#include <cstdio>
#include <cstdlib>

#include "cli/commands/command.h"

int main(int argc, char** argv) {
  using namespace factord::cli;
  // gRPC's threads outlive main, so OpenSSL must not tear itself down under them at exit.
  OPENSSL_init_crypto(OPENSSL_INIT_NO_ATEXIT, nullptr);
  // Errors reach the user as statuses, so gRPC's own log would only repeat them.
  setenv("GRPC_VERBOSITY", "NONE", /*overwrite=*/0);
  try {
    CLI::App app("Trains and serves sparse recommendation models.", "factord");
    app.set_version_flag("--version", "factord " FACTORD_VERSION);
    app.require_subcommand(0, 1);
    Command program(app);
    for (const auto add :
         {AddServe, AddFit, AddTrain, AddEvaluate, AddItems, AddInspect, AddRecommend, AddSimilar,
          AddScore, AddPredict, AddHistory, AddForget, AddCreate, AddModels, AddCall, AddCheckpoint,
          AddExport, AddImport, AddDoctor}) {
      add(program);
    }
    const int code = RunProgram(program, argc, argv);
    if (std::fflush(stdout) == 0) return code;
    std::perror("factord: cannot write the output");
  } catch (const std::exception& error) {
    std::fprintf(stderr, "factord: %s\n", error.what());
  }
  return EXIT_FAILURE;
}
