#include "service/handlers/history.h"

#include <algorithm>
#include <vector>

#include "engine/admin/forget.h"
#include "engine/model/user_history.h"
#include "service/rpc/codec.h"
#include "service/rpc/pages.h"
#include "service/rpc/request_key.h"
#include "tabular/transforms.h"

namespace factord::service {

absl::Status GetHistory(const Context& context, const v1::GetHistoryRequest& request,
                        v1::GetHistoryResponse& response) {
  ASSIGN_OR_RETURN(const auto model, context.catalog.Resolve(request.model()));
  RETURN_IF_ERROR(Within("user", kvstore::CheckIdText(request.user())));
  std::vector<v1::HistoryEntry> entries;
  RETURN_IF_ERROR(
      model->store().ReadRows({request.min_version()}, [&](const kvstore::ReadView& view) {
        ASSIGN_OR_RETURN(const auto learner, model->LearnerAt(view));
        ASSIGN_OR_RETURN(entries, engine::HistoryOf(*learner, view, kvstore::Id(request.user())));
        response.set_version(view.version());
        return absl::OkStatus();
      }));
  ASSIGN_OR_RETURN(const auto page, TakePage(entries, &v1::HistoryEntry::item, request, response));
  response.mutable_entries()->Add(page.begin(), page.end());
  response.set_model(model->name());
  return absl::OkStatus();
}

absl::Status Forget(const Context& context, const v1::ForgetRequest& request,
                    v1::ForgetResponse& response) {
  ASSIGN_OR_RETURN(auto users, DecodeIds("users", request.users()));
  ASSIGN_OR_RETURN(auto items, DecodeIds("items", request.items()));
  v1::Ids given = request.values();
  for (std::string& value : *given.mutable_strings()) {
    if (value.empty() || value.size() > kvstore::kMaxIdBytes) value = tabular::CategoryOf(value);
  }
  ASSIGN_OR_RETURN(const auto values, DecodeIds("values", given));
  constexpr size_t kMaxIds = 4096;
  if (const size_t count = std::max({users.size(), items.size(), values.size()}); count > kMaxIds) {
    return ResourceExhausted("there are {} ids to forget, and the limit is {}; send fewer", count,
                             kMaxIds);
  }
  // Without this check, a caller whose list of pairs came out empty on one side would erase far
  // more than it meant.
  if (request.has_users() && request.has_items() && users.empty() != items.empty()) {
    return InvalidArgument(
        "one of users and items is empty; leave it out to erase the others whole");
  }
  const bool by_column = !request.column().empty() || request.has_values();
  if (by_column && (request.has_users() || request.has_items()))
    return InvalidArgument("give a column and its values, or else users and items");
  ASSIGN_OR_RETURN(const auto erasure,
                   by_column ? engine::Erasure::OfValues(request.column(), values)
                             : engine::Erasure::Make(std::move(users), std::move(items)));
  ASSIGN_OR_RETURN(response,
                   engine::Forget(context.catalog, request.model(), erasure, KeyOf(request)));
  return absl::OkStatus();
}

}  // namespace factord::service
