#include "replay/waits/quota_demand.h"

#include <algorithm>
#include <set>

namespace fairledger::audit {
namespace {

using Standing = QuotaDivision::Standing;

double count_of(Amount amount) { return static_cast<double>(amount.thousandths()); }

}  // namespace

void QuotaDemand::set_rules(const std::shared_ptr<const kueue::Rules>& rules) {
  const auto for_each_work = [&](const auto& visit) {
    std::ranges::for_each(runs_, [&](auto& entry) { visit(entry.second); });
    std::ranges::for_each(waits_, [&](auto& entry) { visit(entry.second); });
  };
  for_each_work([&](const Work& work) { count(work, -1); });
  division_.emplace(rules == nullptr ? std::make_shared<const kueue::Rules>() : rules);
  requests_.clear();
  groups_.clear();
  by_queue_.clear();
  by_party_.assign(by_party_.size(), {});
  for_each_work([&](Work& work) { add(work); });
}

// Of several flavors it takes one that its own quota still covers, or else the one of which its cohort has most left.
std::optional<kueue::Charges> QuotaDemand::charges_to_wait_for(const JobSpec& spec) {
  const auto [known, is_new] = requests_.try_emplace(spec.declared.pod.get());
  const kueue::Request& request =
      is_new ? known->second = kueue::Request::of(spec.declared, division_->quotas()) : known->second;
  if (request.refusal != kueue::Hold::none) {
    return std::nullopt;
  }
  const auto times_it_fits = [&](const kueue::Member& member, const kueue::Charges& charges) {
    double times = unbounded;
    for (const auto& [cell, amount] : charges) {
      const Standing& standing = division_->of(member, cell);
      times = std::min(
          times, (count_of(member.accounts[cell].quota) - standing.running - standing.waiting) / count_of(amount));
    }
    return times;
  };
  const auto can_ever_fit = [&](const kueue::Charges& charges) {
    return std::ranges::all_of(charges, [&](const kueue::Charge& each) {
      return each.amount <= request.queue->accounts[each.cell].potential;
    });
  };
  kueue::Charges all;
  for (const kueue::Request::Part& part : request.parts) {
    const kueue::Charges& best =
        std::ranges::max_element(part.options, {}, [&](const kueue::Request::Option& option) {
          return std::pair(can_ever_fit(option.charges), times_it_fits(*request.queue, option.charges) >= 1
                                                             ? unbounded
                                                             : times_it_fits(*request.queue->root, option.charges));
        })->charges;
    if (!can_ever_fit(best)) {
      return std::nullopt;
    }
    std::ranges::for_each(best, [&](const kueue::Charge& charge) { all.add(charge); });
  }
  return all;
}

void QuotaDemand::add(Work& work) {
  const kueue::Quotas& quotas = division_->quotas();
  work.queue = quotas.queue_named(work.spec->declared.pod->queue);
  const std::optional<kueue::Charges> charges =
      !work.runs ? charges_to_wait_for(*work.spec)
                 : (work.queue == nullptr ? kueue::Charges()
                                          : kueue::charges_of(work.amounts, *work.queue, work.flavors, quotas));
  work.charges = charges.value_or(kueue::Charges());
  work.group = nullptr;
  if (charges) {
    std::vector<kueue::Cell> cells;
    std::ranges::transform(*charges, std::back_inserter(cells), &kueue::Charge::cell);
    const auto [place, is_new] = groups_.try_emplace({work.party->index, work.queue, cells}, Group{work.party, cells});
    work.group = &place->second;
    const auto list_in = [&](std::vector<std::vector<Group*>>& lists, std::size_t index) {
      lists.resize(std::max(lists.size(), index + 1));
      lists[index].push_back(work.group);
    };
    is_new ? list_in(by_party_, work.party->index) : void();
    is_new&& work.queue != nullptr ? list_in(by_queue_, work.queue->index) : void();
  }
  count(work, +1);
}

void QuotaDemand::count(const Work& work, int sign) {
  tracker_.change_undivided(*work.party,
                            work.runs ? &Party::use : (work.group == nullptr ? &Party::barred : &Party::waiting),
                            work.amounts, sign);
  if (work.group == nullptr) {
    return;
  }
  const Vector amounts = tracker_.vector_of(work.amounts);
  work.group->running.resize(amounts.size());
  work.group->waiting.resize(amounts.size());
  Vector& sum = work.runs ? work.group->running : work.group->waiting;
  std::ranges::transform(sum, amounts, sum.begin(),
                         [&](double before, double amount) { return before + sign * amount; });
  if (work.queue != nullptr) {
    division_->change(*work.queue, work.charges, work.runs ? &Standing::running : &Standing::waiting, sign);
  }
  changed_.push_back(work.party);
}

void QuotaDemand::note_wait(Party& party, const WaitingClass& jobs, WaitId id, int sign) {
  if (sign > 0) {
    add(waits_
            .emplace_hint(waits_.end(), id, Work{&party, jobs.waits.at(id).job->spec, jobs.asked, {}, /*runs=*/false})
            ->second);
  } else {
    count(waits_.extract(id).mapped(), -1);
  }
}

void QuotaDemand::note_run(Party& party, const RecordedRun& run, const Resources& use, int sign) {
  if (sign > 0) {
    add(runs_.emplace(&run, Work{&party, run.row->spec, use, run.row->partition_in(*run.span), /*runs=*/true})
            .first->second);
  } else {
    count(runs_.extract(&run).mapped(), -1);
  }
}

void QuotaDemand::review() {
  for (const kueue::Member* queue : division_->settle()) {
    for (Group* group : queue->index < by_queue_.size() ? std::span(by_queue_[queue->index]) : std::span<Group*>()) {
      std::pair parts(1.0, 1.0);
      for (const kueue::Cell cell : group->cells) {
        const auto& [running, waiting, entitled] = division_->of(*queue, cell);
        parts.first = running > entitled ? std::min(parts.first, entitled / running) : parts.first;
        parts.second = waiting > 0 ? std::clamp((entitled - running) / waiting, 0.0, parts.second) : parts.second;
      }
      if (parts != std::pair(group->running_part, group->waiting_part)) {
        std::tie(group->running_part, group->waiting_part) = parts;
        changed_.empty() || changed_.back() != group->party ? changed_.push_back(group->party) : void();
      }
    }
  }
  for (Party* party : changed_) {
    Vector& entitled = tracker_.entitlement_by_quota(*party);
    std::ranges::fill(entitled, 0);
    for (const Group* group : by_party_[party->index]) {
      for (std::size_t r = 0; r < group->running.size(); ++r) {
        entitled[r] += group->running[r] * group->running_part + group->waiting[r] * group->waiting_part;
      }
    }
  }
  changed_.clear();
}

std::optional<QuotaDemand::Spare> QuotaDemand::spare_for(const std::function<bool(const Name&)>& is_party) const {
  std::optional<Spare> spare;
  std::set<std::pair<const kueue::Member*, kueue::Cell>> counted;
  std::map<Kind, double> free;
  for (const auto& [id, work] : waits_) {
    if (work.group == nullptr || !is_party(work.party->name)) {
      continue;
    }
    spare = spare.value_or(Spare{.is_behind_a_head = true});
    bool fits = work.spec->origin == JobSpec::Origin::workload;  // a pod that waits has its quota
    for (const auto& [cell, amount] : work.charges) {
      const kueue::Member& root = *work.queue->root;
      const double left = std::max(count_of(root.accounts[cell].quota) - division_->of(root, cell).running, 0.0);
      fits &= count_of(amount) <= left;
      free[division_->quotas().cells()[cell].second] += counted.emplace(&root, cell).second ? left : 0;
    }
    spare->fits_any |= fits;
    spare->is_behind_a_head &= !fits || work.queue->queue->is_strict;
  }
  for (std::size_t r = 0; spare && r < tracker_.size(); ++r) {
    spare->free.push_back(free.contains(tracker_.names()[r]) ? free[tracker_.names()[r]] : tracker_.capacity()[r]);
  }
  return spare;
}

}  // namespace fairledger::audit
