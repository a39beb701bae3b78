#include "cli/commands/spec_flags.h"

#include <absl/strings/str_split.h>

#include "cli/io/files.h"
#include "cli/io/output.h"
#include "proto/json.h"
#include "proto/rpcs.h"
#include "status/errors.h"
#include "status/text.h"

namespace factord::cli {

absl::StatusOr<v1::ModelSpec> SpecOptions::Read() const {
  if (path.empty()) return flags;
  ASSIGN_OR_RETURN(const File file, OpenToRead(path));
  ASSIGN_OR_RETURN(const std::string json,
                   ReadBytes(file.get(), proto::kMaxMessageBytes + 1, path));
  if (json.size() > proto::kMaxMessageBytes) {
    return InvalidArgument("{} is over {}, too large for a spec", Quoted(path),
                           SizeText(proto::kMaxMessageBytes));
  }
  v1::ModelSpec spec;
  RETURN_IF_ERROR(Within(Printable(path), proto::ParseJson(json, spec)));
  if (flags.has_placement()) spec.clear_placement();
  spec.MergeFrom(flags);
  return spec;
}

void AddEnumFlag(CLI::App& app, v1::ModelSpec& spec, const std::string& name, const char* help) {
  const auto* field = v1::ModelSpec::descriptor()->FindFieldByName(name);
  std::map<std::string, int> values;
  for (int i = 1; i < field->enum_type()->value_count(); ++i) {
    const auto* value = field->enum_type()->value(i);
    values[ShortName(std::string(value->name()))] = value->number();
  }
  const auto set = [&spec, field, values](const std::string& choice) {
    v1::ModelSpec::GetReflection()->SetEnumValue(&spec, field, values.at(choice));
  };
  app.add_option_function<std::string>("--" + name, set, help)->check(CLI::IsMember(values));
}

void AddTaskFlag(CLI::App& app, v1::ModelSpec& spec) {
  AddEnumFlag(app, spec, "task", "Whether scores order items, as by default, or predict labels");
}

// Naming a group again gives its device for the next replica.
void AddPlaceFlag(CLI::App& app, v1::ModelSpec& spec) {
  const auto place = [&spec](const std::vector<std::string>& assignments) {
    v1::Placement& placement = *spec.mutable_placement();
    for (const std::string& assignment : assignments) {
      const std::vector<std::string> parts = absl::StrSplit(assignment, '=');
      if (parts.size() != 2) throw CLI::ValidationError("--place", "give GROUP=DEVICE");
      v1::Devices& devices = (*placement.mutable_groups())[parts[0]];
      devices.add_devices(parts[1]);
      placement.set_replicas(std::max(placement.replicas(), devices.devices_size()));
    }
  };
  app.add_option_function<std::vector<std::string>>("--place", place, "Run a group on a device")
      ->type_name("GROUP=DEVICE")
      ->allow_extra_args(false);
}

void AddSpecFileFlag(CLI::App& app, std::string& path) {
  app.add_option("--spec", path, "A JSON file with fields of the model's spec")->type_name("FILE");
}

}  // namespace factord::cli
