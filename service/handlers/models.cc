#include "service/handlers/models.h"

#include <algorithm>

#include "engine/admin/delete_model.h"
#include "engine/catalog/describe.h"
#include "engine/exec/score.h"
#include "engine/learner/learner.h"
#include "engine/model/settings.h"
#include "service/rpc/codec.h"
#include "service/rpc/pages.h"
#include "service/rpc/write.h"
#include "status/errors.h"

namespace factord::service {
namespace {

using engine::Learner;
using kvstore::ReadView;

void EncodeScores(const engine::Scores& scores, v1::ScoreResponse& response) {
  response.mutable_scores()->Add(scores.values.begin(), scores.values.end());
  response.mutable_sources()->Reserve(static_cast<int>(scores.known.size()));
  for (const bool known : scores.known) {
    response.add_sources(known ? v1::SOURCE_LEARNED : v1::SOURCE_FALLBACK);
  }
  response.set_version(scores.version);
}

void EncodeLearned(const engine::Learned& learned, const v1::TrainRequest& request,
                   v1::TrainResponse& response) {
  response.set_loss(learned.loss);
  response.set_clamped_labels(learned.clamped_labels);
  response.mutable_rejections()->Assign(learned.rejections.begin(), learned.rejections.end());
  response.clear_input_gradients();
  for (const std::string& name : request.input_gradients()) {
    const kvstore::Floats& values = learned.input_gradients.at(name);
    v1::Input& gradient = *response.add_input_gradients();
    gradient.set_name(name);
    gradient.mutable_matrix()->mutable_values()->Add(values.begin(), values.end());
  }
}

absl::Status DryRun(const Context& context, const v1::TrainRequest& request,
                    const engine::Inputs& inputs, const std::set<std::string>& wanted,
                    v1::TrainResponse& response) {
  ASSIGN_OR_RETURN(const auto model, context.catalog.Resolve(request.model()));
  response.set_model(model->name());
  return model->store().ReadRows(context.ToRead(), [&](ReadView view) {
    ASSIGN_OR_RETURN(const auto learner, model->LearnerAt(view));
    response.set_version(view.version());
    ASSIGN_OR_RETURN(const engine::Learned learned,
                     learner->DryRun(std::move(view), inputs, wanted));
    EncodeLearned(learned, request, response);
    return absl::OkStatus();
  });
}

}  // namespace

absl::Status CreateModel(const Context& context, const v1::CreateModelRequest& request,
                         v1::CreateModelResponse& response) {
  ASSIGN_OR_RETURN(const uint64_t version,
                   context.catalog.Create(request.model(), request.spec(), KeyOf(request)));
  ASSIGN_OR_RETURN(const auto model, context.catalog.Find(request.model()));
  ASSIGN_OR_RETURN(*response.mutable_model(), engine::Describe(context.catalog, *model));
  response.set_version(version);
  return absl::OkStatus();
}

absl::Status GetModel(const Context& context, const v1::GetModelRequest& request,
                      v1::GetModelResponse& response) {
  ASSIGN_OR_RETURN(const auto model, context.catalog.Resolve(request.model()));
  RETURN_IF_ERROR(model->Await(request.min_version()));
  ASSIGN_OR_RETURN(*response.mutable_model(), engine::Describe(context.catalog, *model));
  response.set_version(response.model().version());
  if (!request.with_losses()) return absl::OkStatus();
  for (const engine::Activity::Losses& losses : model->activity()->curve()) {
    v1::LossPoint& point = *response.add_losses();
    point.set_examples(losses.examples);
    point.set_loss(losses.sum / static_cast<double>(losses.examples));
  }
  return absl::OkStatus();
}

absl::Status ListModels(const Context& context, const v1::ListModelsRequest& request,
                        v1::ListModelsResponse& response) {
  const auto models = context.catalog.List();
  ASSIGN_OR_RETURN(const auto page, TakePage(models, &engine::Model::name, request, response));
  for (const auto& model : page) {
    absl::StatusOr<v1::Model> described =
        engine::Describe(context.catalog, *model, /*with_plans=*/false);
    if (absl::IsNotFound(described.status())) continue;  // It has just been deleted.
    RETURN_IF_ERROR(described.status());
    *response.add_models() = *std::move(described);
  }
  return absl::OkStatus();
}

absl::Status DeleteModel(const Context& context, const v1::DeleteModelRequest& request,
                         v1::DeleteModelResponse& /*response*/) {
  return engine::DeleteModel(context.catalog, context.jobs, request.model(), request.purge(),
                             KeyOf(request));
}

absl::Status SetAlias(const Context& context, const v1::SetAliasRequest& request,
                      v1::SetAliasResponse& response) {
  ASSIGN_OR_RETURN(const uint64_t version,
                   context.catalog.SetAlias(request.alias(), request.model(), KeyOf(request)));
  response.set_version(version);
  return absl::OkStatus();
}

absl::Status Score(const Context& context, const v1::ScoreRequest& request,
                   v1::ScoreResponse& response) {
  ASSIGN_OR_RETURN(const auto model, context.catalog.Resolve(request.model()));
  ASSIGN_OR_RETURN(const engine::Inputs inputs, DecodeInputs(request));
  ASSIGN_OR_RETURN(const engine::Scores scores,
                   model->Score(inputs, context.ToRead(request.min_version())));
  EncodeScores(scores, response);
  const size_t learned = std::ranges::count(scores.known, true);
  model->activity()->CountAnswers(v1::SOURCE_LEARNED, learned);
  model->activity()->CountAnswers(v1::SOURCE_FALLBACK, scores.known.size() - learned);
  response.set_model(model->name());
  return absl::OkStatus();
}

absl::Status UpdateModel(const Context& context, const v1::UpdateModelRequest& request,
                         v1::UpdateModelResponse& response, const PendingCall& call) {
  const auto prepare = [&request](const Learner& learner, const ReadView& view) {
    return engine::PrepareUpdateModel(learner, view, request.spec());
  };
  return Write(context, request, response, prepare, call);
}

absl::Status Train(const Context& context, const v1::TrainRequest& request,
                   v1::TrainResponse& response, const PendingCall& call) {
  ASSIGN_OR_RETURN(engine::Inputs inputs, DecodeInputs(request));
  const std::set<std::string> wanted(request.input_gradients().begin(),
                                     request.input_gradients().end());
  if (std::ssize(wanted) < request.input_gradients_size()) {
    return InvalidArgument("input_gradients names an input twice");
  }
  if (request.dry_run()) {
    call->End(DryRun(context, request, inputs, wanted, response));
    return absl::OkStatus();
  }

  inputs.FindRepeats();
  const auto events = std::make_shared<const engine::Inputs>(std::move(inputs));
  const auto examples = std::make_shared<size_t>();  // It stays 0 if the request is a repeat.
  auto prepare = [&request, &response, wanted, events, examples](
                     const Learner& learner,
                     const ReadView& view) -> absl::StatusOr<kvstore::WriteBatch> {
    ASSIGN_OR_RETURN(engine::Learned learned, learner.Train(view, *events, wanted));
    EncodeLearned(learned, request, response);
    *examples = learned.examples;
    return std::move(learned.batch);
  };
  const auto count = [&response, examples](engine::Activity& activity) {
    activity.CountTraining(*examples, response.loss());
    activity.CountRejections(response.rejections_size());
  };
  return Write(context, request, response, std::move(prepare), call, {.events = events}, count);
}

}  // namespace factord::service
