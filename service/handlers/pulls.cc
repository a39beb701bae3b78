#include "service/handlers/pulls.h"

#include <algorithm>

#include "engine/data/labels.h"
#include "engine/kinds/spec.h"
#include "service/rpc/codec.h"
#include "status/errors.h"

namespace factord::service {
namespace {

using kvstore::ReadView;

std::span<float> AllocateValues(size_t count, bool raw, v1::Rows& rows) {
  if (raw) {
    rows.mutable_raw()->resize(count * sizeof(float));
    return {reinterpret_cast<float*>(rows.mutable_raw()->data()), count};
  }
  rows.mutable_values()->Reserve(static_cast<int>(count));
  return {rows.mutable_values()->AddNAlreadyReserved(static_cast<int>(count)), count};
}

class TableDownload final : public Download {
 public:
  TableDownload(const Context& context, v1::PullAllRequest request)
      : context_(context), request_(std::move(request)) {}

  absl::StatusOr<bool> Next(Message& message) override {
    auto& response = static_cast<v1::PullAllResponse&>(message);
    if (stream_ == nullptr) {
      RETURN_IF_ERROR(Begin(*response.mutable_description()));
      response.set_version(version_);
      return true;
    }
    response.set_version(version_);
    return stream_->Next([&](const kvstore::RowUpdate& records) {
      for (const bool text : {false, true}) AddEntry(records, text, response);
    });
  }

  std::string lane() const override { return stream_ == nullptr ? request_.model() : ""; }

 private:
  absl::Status Begin(v1::Model& description) {
    ASSIGN_OR_RETURN(const auto model, context_.catalog.Resolve(request_.model()));
    RETURN_IF_ERROR(model->Await(request_.min_version()));
    description.set_name(model->name());
    const auto choose = [&](const ReadView& view) { return Describe(view, description); };
    ASSIGN_OR_RETURN(stream_, model->store().Stream(choose));
    return absl::OkStatus();
  }

  absl::StatusOr<std::vector<std::string>> Describe(const ReadView& view, v1::Model& description) {
    if (!request_.table().empty()) RETURN_IF_ERROR(view.FindTable(request_.table()).status());
    version_ = view.version();
    description.set_version(version_);
    ASSIGN_OR_RETURN(*description.mutable_spec(), engine::ParseSettings(view.settings()));
    ASSIGN_OR_RETURN(*description.mutable_labels(), engine::ReadLabelSummary(view));
    std::vector<std::string> names;
    description.clear_tables();
    for (const v1::Table* table : view.Tables()) {
      if (!request_.table().empty() && table->name() != request_.table()) continue;
      *description.add_tables() = *table;
      widths_[table->name()] = table->spec().width();
      names.push_back(table->name());
    }
    return names;
  }

  // Adds an entry for the rows with string ids if `text`, or else for those with integer ids. Adds
  // none if there are no such rows.
  void AddEntry(const kvstore::RowUpdate& records, bool text, v1::PullAllResponse& response) const {
    const size_t count = std::ranges::count(records.ids, text, &kvstore::Id::is_text);
    if (count == 0) return;
    const size_t width = widths_.at(records.table);
    const size_t record_width = records.records.size() / records.ids.size();
    v1::Rows& rows = *response.add_rows();
    rows.set_table(records.table);
    rows.set_width(width);
    float* out = AllocateValues(count * width, request_.raw(), rows).data();
    for (size_t i = 0; i < records.ids.size(); ++i) {
      const kvstore::Id id = records.ids[i];
      if (id.is_text() != text) continue;
      text ? rows.mutable_ids()->add_strings(id.ToString())
           : rows.mutable_ids()->add_ints(id.value());
      out = std::copy_n(&records.records[i * record_width], width, out);
    }
  }

  Context context_;
  v1::PullAllRequest request_;
  uint64_t version_ = 0;
  std::map<std::string, size_t> widths_;
  std::shared_ptr<kvstore::RowStream> stream_;
};

}  // namespace

absl::Status CheckPull(const ReadView& view, std::span<const kvstore::TableIds> keys) {
  // Counted as floats: an entry's name and other fields, and a row's place in `missing`.
  constexpr size_t kEntryCost = 32;
  constexpr size_t kRowCost = 1;
  size_t floats = 0;
  for (const kvstore::TableIds& entry : keys) {
    ASSIGN_OR_RETURN(const v1::Table* table, view.FindTable(entry.table));
    floats += kEntryCost + entry.ids.size() * (kRowCost + table->spec().width());
  }
  if (floats <= engine::kMaxReplyFloats) return absl::OkStatus();
  return ResourceExhausted("the reply would take {} bytes, and the limit is {}; pull fewer rows",
                           floats * sizeof(float), engine::kMaxReplyFloats * sizeof(float));
}

absl::Status PullRows(const ReadView& view, std::span<const kvstore::TableIds> keys, bool raw,
                      google::protobuf::RepeatedPtrField<v1::Rows>& entries) {
  RETURN_IF_ERROR(CheckPull(view, keys));
  entries.Clear();
  for (const auto& [name, ids] : keys) {
    ASSIGN_OR_RETURN(const v1::Table* table, view.FindTable(name));
    v1::Rows& rows = *entries.Add();
    rows.set_table(name);
    rows.set_width(table->spec().width());
    if (ids.empty()) continue;
    const std::span<float> values = AllocateValues(ids.size() * rows.width(), raw, rows);
    ASSIGN_OR_RETURN(const auto missing, view.ReadWeights(name, ids, values));
    rows.mutable_missing()->Add(missing.begin(), missing.end());
  }
  return absl::OkStatus();
}

absl::Status Pull(const Context& context, const v1::PullRequest& request,
                  v1::PullResponse& response) {
  ASSIGN_OR_RETURN(const auto model, context.catalog.Resolve(request.model()));
  ASSIGN_OR_RETURN(const auto keys, DecodeKeys(request.keys(), kMaxPulledIds));
  response.set_model(model->name());
  return model->store().ReadRows(context.ToRead(request.min_version()), [&](const ReadView& view) {
    response.set_version(view.version());
    return PullRows(view, keys, request.raw(), *response.mutable_rows());
  });
}

std::unique_ptr<Download> OpenPullAll(const Context& context, const v1::PullAllRequest& request) {
  return std::make_unique<TableDownload>(context, request);
}

}  // namespace factord::service
