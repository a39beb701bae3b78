#include "tests/fuzz/targets.h"

#include <cmath>
#include <cstring>
#include <numeric>

#include "cli/read/catalogue.h"
#include "cli/read/row_reader.h"
#include "cli/tensors/import_plan.h"
#include "cli/tensors/params.h"
#include "cli/tensors/safetensors.h"
#include "engine/admin/restore.h"
#include "engine/catalog/checkpoints.h"
#include "engine/kinds/registry.h"
#include "engine/model/settings.h"
#include "kvstore/embedded/recovery.h"
#include "kvstore/file/record.h"
#include "service/rpc/codec.h"
#include "status/text.h"
#include "tests/support/catalogs.h"
#include "tests/support/tensor_files.h"

namespace factord {
namespace {

using engine::Learner;
using engine::TestCatalog;
using kvstore::FaultyFileSystem;
using kvstore::FileSystem;
using kvstore::ReadView;

constexpr const char* kLog = "/data/models/m/2.log";

void Require(bool promise, const std::string& what) {
  if (!promise) throw std::logic_error(what);
}

bool Accepted(const absl::Status& status) {
  const std::string message = MessageOf(status);
  Require(status.ok() || !message.empty(), "an error has no message");
  Require(IsUtf8(message) && message.find('\n') == std::string::npos, "raw text in: " + message);
  return status.ok();
}

// Checksums would stop nearly every change at the door. So an input that starts with an
// odd byte is a list of bare records, each after a u16 of its bytes and a u8 of its
// floats, and they get their frames here.
void WriteInput(std::string_view input, kvstore::File& file) {
  const bool bare = !input.empty() && input[0] % 2 != 0;
  input.remove_prefix(std::min<size_t>(1, input.size()));
  if (!bare) return Must(file.Write(0, std::vector{input}));
  kvstore::RecordWriter writer = Must(kvstore::RecordWriter::Begin(file));
  const auto take = [&](size_t count) {
    const std::string_view taken = input.substr(0, count);
    input.remove_prefix(taken.size());
    return taken;
  };
  while (input.size() >= 3) {
    uint16_t bytes = 0;
    std::memcpy(&bytes, take(2).data(), 2);
    const size_t floats = static_cast<uint8_t>(take(1)[0]);
    kvstore::RecordToWrite record;
    if (!record.message.ParseFromString(std::string(take(bytes)))) record.message.Clear();
    record.floats = {take(std::min(floats, input.size() / 4) * 4)};
    Must(writer.Append(record, writer.size()));
  }
}

// A file in both forms.
std::vector<std::string> InputsOf(FaultyFileSystem& files, const kvstore::Path& path) {
  const auto file = Must(files.Open(path, FileSystem::Mode::kRead));
  kvstore::RecordReader reader = Must(kvstore::RecordReader::Open(*file));
  std::string bare = "\1";
  while (reader.offset() < reader.size()) {
    const kvstore::Record record = Must(reader.Next());
    const std::string message = record.message.SerializeAsString();
    bare += {static_cast<char>(message.size()), static_cast<char>(message.size() >> 8),
             static_cast<char>(record.floats.size())};
    bare += message;
    bare += kvstore::AsBytes(record.floats);
  }
  return {'\0' + files.Get(path), bare};
}

// Scores first.
absl::Status Train(TestCatalog& server, const std::string& request_id = "") {
  engine::Inputs inputs;
  Must(inputs.Add(engine::kUsers, std::vector{kvstore::Id("ann"), kvstore::Id(2), kvstore::Id(2)}));
  Must(inputs.Add(engine::kItems, Ids({3, 4, 3})));
  const Values labels = {1, 5, 1};
  Must(inputs.Add(engine::kLabels, labels));
  inputs.SetEvents({100, 200, 300}, {"", "buy", "view"});
  const auto prepare = [&](const Learner& learner,
                           const ReadView& view) -> absl::StatusOr<kvstore::WriteBatch> {
    ASSIGN_OR_RETURN(engine::Learned learned, learner.Train(view, inputs));
    return std::move(learned.batch);
  };
  const auto model = Must(server.catalog.Find("m"));
  {
    ReadView view = Must(model->store().Read());
    ASSIGN_OR_RETURN(const auto learner, model->LearnerAt(view));
    Accepted(learner->Score(std::move(view), engine::Pairs({2}, {3})).status());
  }
  return server.Write("m", prepare, {request_id, 1}).status();
}

// A model that has a log with each kind of change, and a checkpoint.
FaultyFileSystem& Example() {
  static const std::unique_ptr<FaultyFileSystem> disk = [] {
    TestCatalog server;
    const char* const spec = R"({"kind": "KIND_BLEND", "factors": 2, "blend": {"goal": "buy"}})";
    Must(server.catalog.Create("m", FromJson<v1::ModelSpec>(spec)));
    Must(Train(server, "r1"));
    Must(server.Write("m", [](const Learner& learner, const ReadView& view) {
      return engine::PrepareUpdateModel(
          learner, view, FromJson<v1::ModelSpec>(R"({"optimizer": {"learning_rate": 0.5}})"));
    }));
    Must(server.Write("m", [](const Learner& /*learner*/, const ReadView& /*view*/) {
      return kvstore::WriteBatch{
          .tables = {{"t", kvstore::TableSpec(R"({"width": 1, "expire_seconds": 9})")}},
          .rows = {{"t", Ids({1, 2}), {1, 2}}},
          .deletions = {{"user_bias", Ids({2})}},
          .round = 1,
          .joint_requests = {{"r3", 1}}};
    }));
    Must(Train(server, "r2"));
    Must(engine::SaveCheckpoint(server.catalog, "m", "c"));
    return server.files->AfterKill();
  }();
  return *disk;
}

// Whatever is recovered can be written to, and recovered again.
bool RunLog(std::string_view input) {
  auto disk = Example().AfterKill();
  WriteInput(input, *Must(disk->Open(kLog, FileSystem::Mode::kCreate)));
  TestCatalog server(std::move(disk));
  if (!Accepted(Must(server.catalog.Find("m"))->store().Read().status())) return false;
  Accepted(Train(server));
  const TestCatalog again(server.files->AfterPowerCut());
  Must(Must(again.catalog.Find("m"))->store().Read().status());
  return true;
}

// As an upload, after which the model scores and learns or says why not.
bool RunCheckpoint(std::string_view input) {
  TestCatalog server(std::make_shared<FaultyFileSystem>(), {.max_memory = 64 << 20});
  const auto file = Must(server.files->Open("/upload", FileSystem::Mode::kCreate));
  WriteInput(input, *file);
  v1::UploadHeader header;
  header.set_model("m");
  if (!Accepted(engine::ImportCheckpoint(server.catalog, server.jobs, header, *file).status())) {
    Require(server.catalog.List().empty(), "a refused upload left a model");
    return false;
  }
  Accepted(Train(server));
  return true;
}

absl::Status ReadAsItems(const cli::ReadOptions& options) {
  ASSIGN_OR_RETURN(const cli::Catalogue catalogue, cli::ReadCatalogue(options));
  for (const cli::ItemDetails& item : catalogue.items) {
    Must(kvstore::CheckIdText(item.id));
    Require(IsUtf8(item.title.value_or("")), "a title is not UTF-8");
  }
  return absl::OkStatus();
}

bool RunRows(std::string_view input) {
  static const ScratchDirectory scratch;
  const cli::ReadOptions options{
      .paths = {scratch.path() / "rows"},
      .skip_bad_rows = input.size() % 3 == 0,
      .notify = [](const std::string& notice) { Accepted(absl::UnknownError(notice)); }};
  WriteFile(options.paths[0], std::string(input));
  Accepted(ReadAsItems(options));
  absl::StatusOr<cli::RowReader> reader = cli::RowReader::Open(options);
  if (!Accepted(reader.status())) return false;
  if (input.size() % 2 == 0) Must(reader->UseFeatures());
  if (!reader->has_features()) reader->KeepLatestRatings();
  return Accepted(reader->ForEachBatch(2, [](const cli::Batch& batch) {
    const cli::Features& features = batch.features;
    Require(batch.items.size() == batch.users.size(), "the columns differ in length");
    Require(std::reduce(features.sizes.begin(), features.sizes.end()) == features.weights.size(),
            "the bags' sizes are wrong");
    for (const auto* ids : {&batch.users, &batch.items, &features.ids}) {
      for (size_t i = 0; i < ids->size(); ++i) Must(kvstore::CheckIdText((*ids)[i].ToString()));
    }
    for (const float label : batch.labels) Require(std::isfinite(label), "a label is not finite");
    return absl::OkStatus();
  }));
}

std::vector<std::string> RowSeeds() {
  using namespace std::string_literals;
  return {"user,item,rating\nann,\"a, \"\"b\"\"\",4.5\r\nbo,9,1e0\n",
          "# libsvm\n1 qid:2 3:0.5 a:1 # note\n-1\n",
          "user,item,rating,tags\n1,2,3,a|b\n4,5,6,\n",
          ("u,i,rating,date,tags\n1,2,3,31/01/24 8:06 PM +01:00,\"['a\\'',\\\"b\\\"]\"\n"
           "1,2,4,1 May 2024,\n"),
          "1::2::3::978300760\n4::5::1::9\n",
          "\xef\xbb\xbfitem\tuser\n\xc3\xa9\t7\n\n8\t9",
          ("sep=;\nTitle\nuser;sku;rating;name;stock\n"
           "café;42.0;4,5;\"a\nb\";yes\n;;\n1e+05;2;1.234,5;c;0\n"),
          R"({"user":{"id":1},"item":"a","rating":4,"tags":["x",{"y":null}]})",
          "\xff\xfe"
          "a\0,\0b\0\n\0"s,
          "\x1f\x8b\x08\x00\x00\x00\x00\x00\x02\x03\x33\xd4\x31"
          "\xd2\x31\xe6\x02\x00\x2e\xb4\x1e\x05\x06\x00\x00\x00"s};
}

// Answers as the server's PlanModel does.
v1::PlanModelResponse RecognizeTables(const v1::PlanModelRequest& request) {
  engine::TableShapes tables;
  for (const v1::Table& table : request.tables()) tables[table.name()] = table;
  v1::PlanModelResponse plan;
  *plan.mutable_spec() = engine::RecognizeKind(tables);
  return plan;
}

// Runs an import as far as the model that it would publish.
template <absl::StatusOr<cli::TensorFile> (*kParse)(std::string_view)>
bool RunTensors(std::string_view input) {
  const auto import = [&]() -> absl::Status {
    ASSIGN_OR_RETURN(const cli::TensorFile file, kParse(input));
    ASSIGN_OR_RETURN(cli::ImportPlan plan, cli::ImportPlan::Make(file, {}, RecognizeTables));
    kvstore::MemoryBudget memory(64 << 20);
    ASSIGN_OR_RETURN(auto builder, engine::ModelBuilder::Begin(plan.description(), memory));
    size_t values = 0;
    for (v1::Rows rows;;) {
      ASSIGN_OR_RETURN(const bool more, plan.Next(rows));
      if (!more) return builder.Take().status();
      Require((values += rows.values_size()) <= input.size(), "the rows outgrow their file");
      service::DecodedRows decoded;
      Must(decoded.Add("rows", rows));
      RETURN_IF_ERROR(builder.Add(decoded.Rows().front()));
    }
  };
  return Accepted(import());
}

std::vector<std::string> ParamsSeeds() {
  return {ParamsFile(RowSparseRecord()), ParamsFile(Packed(0xF993FACA, 0, 1, 6L) + SixFloats()),
          ParamsFile(Packed(2, 2, 3) + SixFloats(), "user.weight")};
}

std::vector<std::string> SafetensorsSeeds() {
  const std::string tensors =
      R"("user_weight":{"dtype":"F16","shape":[2,16],"data_offsets":[0,64]},)"
      R"("item_weight":{"dtype":"F32","shape":[1,16],"data_offsets":[64,128]},)"
      R"("user_weight:ids":{"dtype":"U8","shape":[2,2],"data_offsets":[128,132]}})";
  const std::string data = std::string(128, '0') + "abcd";
  return {
      SafetensorsFile("{" + tensors, data),
      SafetensorsFile(R"({"__metadata__":{"factord":"{\"spec\":{\"kind\":1}}"},)" + tensors, data)};
}

}  // namespace

const std::vector<FuzzTarget>& FuzzTargets() {
  static const std::vector<FuzzTarget> targets = {
      {"log", RunLog, [] { return InputsOf(Example(), kLog); }},
      {"checkpoint", RunCheckpoint,
       [] { return InputsOf(Example(), "/data/checkpoints/m/c.ckpt"); }},
      {"rows", RunRows, RowSeeds},
      {"params", RunTensors<cli::ParseParams>, ParamsSeeds},
      {"safetensors", RunTensors<cli::ParseSafetensors>, SafetensorsSeeds}};
  return targets;
}

}  // namespace factord
