#include "ledger/history/vocabulary.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include "allocator/text.h"
#include "ledger/history/cluster_config.h"
#include "ledger/history/observed_history.h"

namespace fairledger {
namespace {

// Pods may be billed by something other than their namespace.
std::string_view word_for_pods_role(const nlohmann::json& policy) {
  const std::string source = policy.value(nlohmann::json::json_pointer("/kubernetes/role_from"), "namespace");
  if (source == "namespace" || source == "queue") {
    return source == "queue" ? "queue" : "namespace";
  }
  return "team";
}

}  // namespace

Vocabulary vocabulary_of(const Journal& journal) {
  return journal.opening().kind == HistoryKind::observed ? vocabulary_of(ObservedHistory(journal)) : Vocabulary();
}

Vocabulary vocabulary_of(const ObservedHistory& history) {
  using enum Vocabulary::Scheduler;
  const auto has_any = [&](auto is_of_it) {
    return std::ranges::any_of(history.imports(), [&](const ObservedHistory::Import& each) {
      return !each.voided_at && is_of_it(each.batch);
    });
  };
  if (has_any([](const BatchEnd& batch) { return batch.pods != PodSource::none; })) {
    const auto policy = nlohmann::json::parse(ClusterConfig::before(history.stated_config_changes()).policy().json());
    return {policy.contains("kueue") ? kueue : kubernetes, word_for_pods_role(policy), "node", "workload", "pod"};
  }
  const bool is_slurms = has_any([](const BatchEnd& batch) {
    return batch.format.starts_with("sacct") || std::ranges::any_of(batch.files, [](const BatchEnd::File& file) {
             return file.origin == RowOrigin::dump || file.origin == RowOrigin::collection;
           });
  });
  return is_slurms ? Vocabulary{slurm, "account", "node"} : Vocabulary{other};
}

std::string capitalised(std::string_view text) {
  return uppercase(text.substr(0, 1)).append(text.substr(text.empty() ? 0 : 1));
}

}  // namespace fairledger
