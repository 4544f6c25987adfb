#include "allocator/queue/slurm/pod_groups.h"

#include <deque>

#include "allocator/queue/groups.h"

namespace fairledger::slurm {

void PodGroups::start_first_claims() {
  for (const auto& [place, job] : books_.pods.claims) {
    if (job->offered == 0 && job->recipient->wants_offers && internal::leads_its_group(books_, *job)) {
      const Starter::Attempt attempt = try_all_members(
          *job, [&](const ClassQueue& jobs) { return starter_.usable_nodes(jobs, books_.now); }, Stage::reservation);
      if (attempt.selection.empty() && !attempt.limit) {
        internal::claim_agents(books_, *job);
      }
    }
  }
}

Starter::Attempt PodGroups::try_to_start(const Turn& turn, UsableBy usable_by, Stage stage) {
  const internal::JobQueue* const group = books_.pods.group_of(*turn.job);
  if (group == nullptr) {
    return starter_.try_to_start(turn, usable_by(*turn.jobs), stage);
  }
  return tried_.emplace(group, stage).second ? try_all_members(*turn.job, usable_by, stage) : Starter::Attempt();
}

// Each member that finds a node runs there on trial, so that the next sees its room, ports and limits taken.
Starter::Attempt PodGroups::try_all_members(internal::Job& job, UsableBy usable_by, Stage stage) {
  const std::vector<internal::Job*> members = internal::members_with(books_, job);
  std::vector<Turn> turns;
  std::deque<site::Run> trials;
  Starter::Attempt attempt;
  for (internal::Job* member : members) {
    const Turn turn = starter_.waiting.turn_of(*member, *starter_.waiting.classes_of(*member).front());
    attempt.limit = starter_.limit_on(turn);
    const bool may_start = Starter::is_ready(turn) && !turn.jobs->refusal && !attempt.limit;
    const Selection selection = may_start ? starter_.select_now(turn, usable_by(*turn.jobs)) : Selection();
    if (const NodeSet chosen = nodes_of(selection);
        selection.empty() || node_limit_on(starter_.site, *turn.jobs, &chosen)) {
      break;
    }
    turns.push_back(turn);
    attempt.selection.push_back(selection.front());
    const JobSubmitted& declared = member->declared;
    trials.push_back({&declared,
                      declared.job,
                      declared.role,
                      member->user,
                      {},
                      turn.jobs->partition,
                      books_.now,
                      member->shape,
                      {{selection.front().node, member->shape}}});
    starter_.site.start(trials.back(), books_.now);
  }
  std::ranges::for_each(trials, [&](site::Run& trial) { starter_.site.end(trial, books_.now); });
  if (turns.size() < members.size()) {
    return {.limit = attempt.limit};
  }
  for (std::size_t index = 0; index < turns.size(); ++index) {
    starter_.grant(turns[index], {attempt.selection[index]}, stage);
  }
  return attempt;
}

bool PodGroups::may_close_nodes(const Turn& turn) const {
  return !starter_.may_be_overtaken(turn) &&
         (books_.pods.group_of(*turn.job) == nullptr || internal::group_can_ever_start(books_, *turn.job));
}

}  // namespace fairledger::slurm
