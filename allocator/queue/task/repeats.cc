#include "allocator/queue/task/repeats.h"

#include <numeric>

#include "allocator/queue/task/turns.h"

namespace fairledger::internal {

void Repeats::note(Job& job, const Placement& placement, const Reservation* outlasted, bool may_repeat) {
  const ShareLeaf* const leaf = job.recipient->leaf;
  const auto place = places_.find(leaf);
  if (!may_repeat || job.declared.gang || job.waiting - job.offered < least_patience) {
    if (place != places_.end()) {
      const std::size_t index = place->second;
      repeats_[index] = repeats_.back();
      places_[repeats_[index].job->recipient->leaf] = index;
      repeats_.pop_back();
      places_.erase(leaf);
    }
  } else if (place == places_.end()) {
    places_.emplace(leaf, repeats_.size());
    repeats_.push_back({&job, placement.front(), outlasted});
  } else {
    Repeat& last = repeats_[place->second];
    in_a_row_ = last.job == &job && last.portion.agent == placement.front().agent ? in_a_row_ + 1 : 0;
    last = {&job, placement.front(), outlasted};
  }
}

bool Repeats::keep_the_reservation(const std::vector<TaskCount>& turns) const {
  const Reservation* reservation = nullptr;
  absl::flat_hash_map<const Agent*, Resources> taken;
  for (std::size_t index = 0; index < turns.size(); ++index) {
    if (const auto& [job, portion, outlasted] = repeats_[index]; outlasted != nullptr) {
      reservation = outlasted;
      taken[portion.agent] += portion.resources * turns[index];
    }
  }
  TaskCount lost = 0;
  for (const auto& [agent, resources] : taken) {
    lost += reservation->cost(*agent, resources);
  }
  return reservation == nullptr || lost <= reservation->surplus();
}

// Room only shrinks. So a leaf that could take one more after all these turns could take each of its own.
bool Repeats::fit(const std::vector<TaskCount>& turns, absl::FunctionRef<bool(const Repeat&)> goes_on) {
  std::size_t held = 0;
  for (; held < turns.size(); ++held) {
    const auto& [job, portion, outlasted] = repeats_[held];
    const Resources resources = portion.resources * turns[held];
    if (!portion.agent->free.covers(resources)) {
      break;
    }
    books_.hold(*job->recipient->leaf, *portion.agent, resources);
  }
  bool fits = held == turns.size();
  for (std::size_t index = 0; fits && index < turns.size(); ++index) {
    fits = turns[index] == 0 || goes_on(repeats_[index]);
  }
  while (held-- > 0) {
    const auto& [job, portion, outlasted] = repeats_[held];
    books_.release(*job->recipient->leaf, *portion.agent, portion.resources * turns[held]);
  }
  return fits && keep_the_reservation(turns);
}

std::vector<Repeats::Repeat> Repeats::next_grants(std::int64_t most_turns,
                                                  absl::FunctionRef<bool(const Repeat&)> goes_on) {
  std::vector<Taker> takers;
  for (const Repeat& repeat : repeats_) {
    const auto& [job, portion, outlasted] = repeat;
    TaskCount most =
        goes_on(repeat) ? std::min(job->waiting - job->offered, portion.agent->free.count_of(portion.resources)) : 0;
    for (const auto& [kind, amount] : portion.resources) {  // so that no sum of them overflows
      most = std::min(most, Amount::max() / amount / std::ssize(repeats_));
    }
    takers.push_back({job->recipient->leaf, portion.resources.by_name(), most});
  }
  books_.tree.sort(books_.cluster.size());
  const std::vector<TaskCount> turns =
      next_turns(books_.tree, books_.cluster.size(), takers, [&](const std::vector<TaskCount>& some) {
        return std::reduce(some.begin(), some.end()) <= most_turns && fit(some, goes_on);
      });
  std::vector<Repeat> grants;
  for (std::size_t index = 0; index < turns.size(); ++index) {
    if (turns[index] > 0) {
      Portion& portion = grants.emplace_back(repeats_[index]).portion;
      portion.count = turns[index];
      portion.resources = portion.resources * turns[index];
    }
  }
  // Arithmetic is tried ever more rarely while it saves less than it costs.
  const bool has_paid = std::reduce(turns.begin(), turns.end()) > cost();
  patience_ = has_paid ? least_patience : 2 * patience_;
  in_a_row_ = 0;
  return grants;
}

}  // namespace fairledger::internal
