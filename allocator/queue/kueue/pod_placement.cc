#include "allocator/queue/kueue/pod_placement.h"

#include <algorithm>
#include "allocator/queue/groups.h"
#include "allocator/queue/suitability.h"

namespace fairledger::kueue {
namespace {

// Its two default scores, LeastAllocated and BalancedAllocation, see only cpus and memory. So it spreads pods with
// GPUs.
std::int64_t score_of(const site::Nodes::Node& node, const site::Amounts& asked, site::KindIndex memory) {
  constexpr std::int64_t whole = 10'000;
  const auto taken_of = [&](site::KindIndex kind) {
    const Amount all = node.capacity[kind];
    return all.is_zero() ? 0
                         : Fraction::of(std::min(node.held[kind] + asked[kind], all), all)
                               .rounded_down(Amount::thousandths(whole))
                               .thousandths();
  };
  const std::int64_t cpus = taken_of(site::KindIndex::cpus);
  const std::int64_t mem = taken_of(memory);
  return ((whole - cpus) / 100 + (whole - mem) / 100) / 2 + (whole - std::abs(cpus - mem) / 2) / 100;
}

// Where kube-scheduler throws dice.
std::uint64_t scrambled(std::uint64_t number) {
  number = (number ^ (number >> 31U)) * 0x9e3779b97f4a7c15U;
  return number ^ (number >> 29U);
}

}  // namespace

void PodPlacement::note_agent(const internal::Agent& agent, bool goes) {
  if (goes) {
    nodes_.remove(agent.index);
  } else {
    nodes_.set(agent.index, agent.id, agent.total.plain_part(), agent.labels, agent.draining);
  }
}

void PodPlacement::hold(const void* holder, const internal::Agent& agent, const Resources& resources) {
  nodes_.hold(parts_.emplace(holder, site::Part{agent.index, resources.plain_part()}).first->second);
}

void PodPlacement::release(const void* holder) {
  if (const auto found = parts_.find(holder); found != parts_.end()) {
    nodes_.release(found->second);
    parts_.erase(found);
  }
}

void PodPlacement::add(internal::Job& job, NodeConstraints constraints, Instant since) {
  const PodTerms& pod = job.declared.pod_terms();
  // A Workload's priority is not that of its pods.
  const Turn turn{pod.queue.empty() ? -std::int64_t{pod.priority} : 0, since, job.place.serial};
  turns_[&job] = turn;
  waiting_[turn] = {&job, std::move(constraints), nodes_.need_for(job.shape, 1, {})};
}

void PodPlacement::remove(const internal::Job& job) {
  if (const auto turn = turns_.extract(&job)) {
    waiting_.erase(turn.mapped());
  }
}

std::optional<site::NodeIndex> PodPlacement::best_node(const Waiting& waiting, std::uint64_t seed) {
  // In a large cluster it stops looking too, once it has found some nodes with room.
  constexpr int most_scored = 100;
  const site::NodeSet open =
      (nodes_.with_room_for(*waiting.need) & nodes_.admitted_by(waiting.constraints)) - nodes_.draining();
  if (open.empty()) {
    return std::nullopt;
  }
  const site::Amounts asked = nodes_.kinds().amounts_of(waiting.job->shape);
  const site::KindIndex memory = nodes_.kinds().index_of(Kind::mem());
  const site::NodeIndex first = scrambled(seed) % books_.cluster.agents().size();
  std::optional<std::tuple<std::int64_t, std::uint64_t, site::NodeIndex>> best;
  int scored = 0;
  for (const bool is_from_first : {true, false}) {
    open.any_of([&](site::NodeIndex node) {
      if ((node >= first) == is_from_first &&
          (!waiting.constraints.has_ports() ||
           internal::Suitability(books_, *waiting.job).has_free_ports(books_.cluster.at_index(node)))) {
        best = std::max(best,
                        std::optional(std::tuple(score_of(nodes_[node], asked, memory), scrambled(seed + node), node)));
        ++scored;
      }
      return scored >= most_scored;
    });
  }
  return best ? std::optional(std::get<2>(*best)) : std::nullopt;
}

// Returns whether all fit.
bool PodPlacement::try_pods(const Waiting& waiting, TaskCount count, std::deque<Trial>& trials) {
  // So many are no pods, and go to their nodes in bulk.
  constexpr TaskCount most_one_by_one = 10'000;
  internal::Job& job = *waiting.job;
  while (count > 0) {
    const auto seed = static_cast<std::uint64_t>(books_.now.time_since_epoch().count() + count) +
                      scrambled(internal::shuffle_key(0, AgentId(job.declared.job.name())));
    const std::optional<site::NodeIndex> node = best_node(waiting, seed);
    if (!node) {
      return false;
    }
    const TaskCount pods = count > most_one_by_one ? std::min(count, waiting.need->tasks_in(nodes_[*node].free)) : 1;
    nodes_.hold(trials.emplace_back(Trial{&job, pods, {*node, job.shape * pods}}).part);
    count -= pods;
  }
  return true;
}

// Returns whether all of it has started.
bool PodPlacement::start(const Waiting& first, internal::Grants& grants, internal::Drafts& drafts) {
  const JobSubmitted& declared = first.job->declared;
  const bool is_in_group = declared.pod_terms().queue.empty() && books_.pods.group_of(*first.job) != nullptr;
  std::deque<Trial> trials;
  bool fits = true;
  for (internal::Job* job : is_in_group ? internal::members_with(books_, *first.job) : std::vector{first.job}) {
    const auto turn = turns_.find(job);
    fits = fits && turn != turns_.end() && try_pods(waiting_.at(turn->second), job->waiting - job->offered, trials);
  }
  std::map<std::pair<internal::QueuePlace, site::NodeIndex>, std::pair<internal::Job*, TaskCount>> chosen;
  for (Trial& trial : trials) {
    nodes_.release(trial.part);
    chosen.try_emplace({trial.job->place, trial.part.node}, trial.job, 0).first->second.second += trial.pods;
  }
  if (!fits && (is_in_group || declared.gang || !declared.pod_terms().queue.empty())) {
    return false;
  }
  for (const auto& [key, share] : chosen) {
    const auto [job, pods] = share;
    internal::Agent& agent = books_.cluster.at_index(key.second);
    if (drafts.is_traced()) {
      drafts.trace(*job->recipient, {.stage = Stage::priority,
                                     .agent = agent.id,
                                     .resources = job->shape * pods,
                                     .bound = Bound::task,
                                     .job = job->declared.job,
                                     .priority = job->declared.pod_terms().priority});
    }
    grants.give(*job, agent, pods, job->shape * pods, Stage::priority);
  }
  return fits;
}

void PodPlacement::place(internal::Grants& grants, internal::Drafts& drafts) {
  absl::flat_hash_set<std::tuple<const site::Need*, std::string_view, TaskCount>> failed;
  for (const auto& [turn, waiting] : waiting_) {
    const internal::Job& job = *waiting.job;
    const std::tuple like(waiting.need.get(), waiting.constraints.text(), job.waiting);
    if (job.offered > 0 || !job.recipient->wants_offers || (!drafts.is_traced() && failed.contains(like)) ||
        start(waiting, grants, drafts)) {
      continue;
    }
    if (job.declared.pod_terms().group.empty()) {
      failed.insert(like);
    }
    if (drafts.is_traced()) {
      drafts.trace(*job.recipient, {.stage = Stage::priority,
                                    .verdict = Verdict::no_room,
                                    .resources = job.shape * job.waiting,
                                    .job = job.declared.job,
                                    .priority = job.declared.pod_terms().priority});
    }
  }
}

bool PodPlacement::fits_empty_nodes(const internal::Job& job, const NodeConstraints& constraints) {
  const std::shared_ptr<site::Need> need = nodes_.need_for(job.shape, 1, {});
  TaskCount missing = job.declared.gang || !job.declared.pod_terms().queue.empty() ? job.waiting : 1;
  return (need->large_enough() & nodes_.admitted_by(constraints)).any_of([&](site::NodeIndex node) {
    missing -= std::min(missing, need->tasks_in(nodes_[node].capacity));
    return missing == 0;
  });
}

}  // namespace fairledger::kueue
