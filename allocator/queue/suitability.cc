#include "allocator/queue/suitability.h"

namespace fairledger::internal {

bool Suitability::is_admitted(const Agent& agent) const {
  using enum PodIndexes::Admitted::Answer;
  admitted_->by_rank.resize(books_.cluster.agents().size());
  auto& answer = admitted_->by_rank[agent.rank];
  if (answer == unknown) {
    answer = job_.declared.pod_terms().wishes.admit(agent.traits) ? yes : no;
  }
  return answer == yes;
}

std::size_t Suitability::next_after(const Agent& agent) const {
  const auto& answers = admitted_->by_rank;
  const auto next = std::find_if(answers.begin() + static_cast<std::ptrdiff_t>(agent.rank) + 1, answers.end(),
                                 [](auto answer) { return answer != PodIndexes::Admitted::Answer::no; });
  return static_cast<std::size_t>(next - answers.begin());
}

bool Suitability::has_free_ports(const Agent& agent) const {
  const auto clashes = [&](const Job* other) {
    return other != nullptr && job_.declared.pod_terms().wishes.shares_a_port_with(other->declared.pod_terms().wishes);
  };
  const auto has_clash = [&](const OpenOffer* offer) { return std::ranges::any_of(offer->jobs, clashes); };
  const auto clashes_here = [&](const auto& trial) { return trial.first == &agent && clashes(trial.second); };
  return !has_ports_ ||
         (std::ranges::none_of(agent.tasks, clashes, &Task::job) && std::ranges::none_of(agent.offers, has_clash) &&
          std::ranges::none_of(books_.pods.on_trial, clashes_here));
}

const std::map<Resources, std::int64_t>& Suitability::shapes() const {
  if (admitted_ == nullptr) {
    return books_.cluster.shapes();
  }
  if (!admitted_->shapes) {
    admitted_->shapes.emplace();
    for (const auto& [id, agent] : books_.cluster.agents()) {
      if (!agent->draining && job_.declared.pod_terms().wishes.admit(agent->traits)) {
        ++(*admitted_->shapes)[agent->total];
      }
    }
  }
  return *admitted_->shapes;
}

}  // namespace fairledger::internal
