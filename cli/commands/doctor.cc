#include <absl/strings/str_join.h>

#include <algorithm>

#include "cli/commands/command.h"
#include "cli/io/output.h"
#include "engine/device/gpu.h"
#include "engine/device/self_test.h"
#include "kvstore/embedded/doctor.h"
#include "proto/json.h"
#include "status/errors.h"
#include "status/text.h"

namespace factord::cli {
namespace {

using kvstore::Finding;

// Collects findings, and prints each at once, since the next can take minutes.
class Report {
 public:
  Report(bool json, const char* bad) : json_(json), bad_(bad) {}

  void Add(const Finding& finding) {
    faults_ += finding.intact ? 0 : 1;
    objects_.push_back(fmt::format(R"({{"subject": {}, "whole": {}, "text": {}}})",
                                   proto::JsonString(finding.subject), finding.intact,
                                   proto::JsonString(finding.text)));
    if (json_) return;
    fmt::print("{:8} {}: {}\n", finding.intact ? "ok" : bad_, finding.subject, finding.text);
    std::fflush(stdout);
  }

  size_t size() const { return objects_.size(); }
  size_t faults() const { return faults_; }
  std::string Json() const { return "[" + absl::StrJoin(objects_, ", ") + "]"; }

 private:
  bool json_;
  const char* bad_;
  std::vector<std::string> objects_;
  size_t faults_ = 0;
};

void TestDevices(Report& report) {
  report.Add({"device cpu", true, fmt::format("cpu:0 to cpu:{}", engine::kMaxDevices - 1)});
  const absl::StatusOr<std::vector<engine::Gpu>>& gpus = engine::ListGpus();
  if (!gpus.ok()) return report.Add({"device gpu", true, "none, as " + MessageOf(gpus.status())});
  engine::DeviceId id{.gpu = true};
  for (const engine::Gpu& gpu : *gpus) {
    const absl::Status tested = engine::RunSelfTest(id);
    report.Add({"device " + id.ToString(), tested.ok(),
                fmt::format("{}, {}; {}", Printable(gpu.name), SizeText(gpu.memory_bytes),
                            tested.ok() ? "it passes the self-test" : MessageOf(tested))});
    ++id.index;
  }
}

// Checks the devices and the data directory, unless `data` is empty or is an absent default. With
// `cut_log`, it truncates that model's log instead.
absl::Status Doctor(const std::string& data, const std::string& cut_log, bool json) {
  std::optional<kvstore::DataDirectory> directory;
  if (!data.empty()) {
    auto opened = kvstore::DataDirectory::OpenExisting(kvstore::RealFileSystem(), data);
    const bool optional = data == kDefaultDataDirectory && cut_log.empty();
    if (!optional || !absl::IsNotFound(opened.status())) RETURN_IF_ERROR(opened.status());
    if (opened.ok()) {
      directory.emplace(*std::move(opened));
    } else {
      fmt::print(stderr, "factord: there is no {} here; --data names a directory to check\n", data);
    }
  }

  Report devices(json, "FAILED");
  Report files(json, "DAMAGED");
  if (!cut_log.empty() && directory) {
    ASSIGN_OR_RETURN(const Finding cut, kvstore::CutLog(*directory, cut_log));
    files.Add(cut);
  } else {
    TestDevices(devices);
    if (directory)
      RETURN_IF_ERROR(kvstore::Examine(*directory, std::bind_front(&Report::Add, &files)));
  }
  if (json) PrintJsonObject({{"devices", devices.Json()}, {"findings", files.Json()}});
  if (files.faults() > 0)
    return DataLoss("{} of {} checks found damage", files.faults(), files.size());
  return devices.faults() > 0 ? Internal("a GPU fails its self-test") : absl::OkStatus();
}

}  // namespace

void AddDoctor(Command& program) {
  Command& command = program.AddSubcommand(
      "doctor", "Test the devices, and check the data directory of a stopped server");
  auto& data = command.NewOptions(VariableOr("FACTORD_DATA", kDefaultDataDirectory));
  auto& cut_log = command.NewOptions<std::string>();
  auto& only_devices = command.NewOptions(false);
  auto& json = command.NewOptions(false);
  CLI::App& app = command.app();
  app.add_option("--data,DIR", data, "The directory; also FACTORD_DATA")->capture_default_str();
  app.add_option("--cut-log", cut_log, "End this model's log before its damage")
      ->type_name("MODEL")
      ->excludes(app.add_flag("--devices", only_devices, "Test the devices alone"));
  AddJsonFlag(app, json);
  command.OnRun([&] { return Doctor(only_devices ? "" : data, cut_log, json); });
}

}  // namespace factord::cli
