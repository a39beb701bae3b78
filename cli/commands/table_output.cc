#include "cli/commands/table_output.h"

#include <absl/strings/ascii.h>
#include <unistd.h>

#include <algorithm>

#include "cli/io/csv.h"
#include "status/errors.h"

namespace factord::cli {
namespace {

std::string CheckIsUncompressed(const std::string& path) {
  const bool is_compressed = path.ends_with(".gz") || path.ends_with(".zst");
  return is_compressed ? "factord does not compress; pipe its output through gzip or zstd" : "";
}

}  // namespace

std::vector<CLI::Option*> TableOutput::AddFlags(CLI::App& app,
                                                const std::vector<std::string>& formats) {
  return {app.add_option("--format", format, "By default the ending of --output, or else csv")
              ->check(CLI::IsMember(formats)),
          app.add_option("-o,--output", path, "The file to write; it appears only when it is whole")
              ->type_name("FILE")
              ->check(CheckIsUncompressed)};
}

std::string TableOutput::Format() const {
  if (!format.empty()) return format;
  const std::string name = absl::AsciiStrToLower(path);
  if (name.ends_with(".jsonl") || name.ends_with(".ndjson")) return "jsonl";
  return name.ends_with(".parquet") || name.ends_with(".pq") ? "parquet" : "";
}

absl::StatusOr<std::unique_ptr<RowWriter>> TableOutput::OpenWriter(
    std::FILE* file, const std::vector<ParquetColumn>& columns, bool verbatim) const {
  if (Format() == "parquet") {
    if (isatty(fileno(file)) != 0) return InvalidArgument("Parquet is no text; give --output FILE");
    ASSIGN_OR_RETURN(const ParquetModule* module, LoadParquet());
    return module->OpenWriter(file, columns);
  }
  auto writer = std::make_unique<CsvWriter>(file, path == "-" ? "standard output" : path, verbatim);
  std::vector<std::string_view> header(columns.size());
  std::ranges::transform(columns, header.begin(), &ParquetColumn::name);
  RETURN_IF_ERROR(writer->Add(header, {}));
  return writer;
}

}  // namespace factord::cli
