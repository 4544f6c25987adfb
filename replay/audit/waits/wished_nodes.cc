#include <fmt/format.h>

#include <span>

#include "replay/audit/waits/queue_record.h"

namespace fairledger::audit {

// The ideal share is bounded by the nodes that work may use, at a cost that grows fast with the number of such sets.
void name_commonest_wishes(QueueRecord& record) {
  constexpr std::size_t most_named = 64;
  std::map<Wishes, std::pair<Duration, std::int64_t>> weights;
  for (const RecordedJob& job : record.jobs) {
    if (job.declared.pod != nullptr) {
      auto& [waited, jobs] = weights[job.declared.pod->wishes];
      waited += job.wait.length();
      ++jobs;
    }
  }
  std::vector<std::pair<Wishes, std::pair<Duration, std::int64_t>>> ranked(weights.begin(), weights.end());
  std::ranges::stable_sort(ranked, std::greater(), [](const auto& entry) { return entry.second; });
  std::map<Wishes, Name> names;
  record.wishes.clear();
  for (const auto& [wishes, weight] : std::span(ranked).first(std::min(ranked.size(), most_named))) {
    record.wishes[names[wishes] = Name(fmt::format("\n{}", names.size()))] = wishes;
  }
  for (RecordedJob& job : record.jobs) {
    const auto name = job.declared.pod == nullptr ? names.end() : names.find(job.declared.pod->wishes);
    job.wished_nodes = name == names.end() ? Name() : name->second;
  }
}

}  // namespace fairledger::audit
