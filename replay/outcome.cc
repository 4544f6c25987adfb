#include "replay/outcome.h"

#include <algorithm>

#include "ledger/capacity.h"
#include "ledger/peak_use.h"

namespace fairledger {
namespace {

Duration mean(Int128 sum, std::uint64_t count) {
  return Duration(static_cast<Duration::rep>((sum + count / 2) / count));
}

// By nearest rank.
auto percentile_in(std::vector<Duration>& waits, std::ptrdiff_t percent) {
  return waits.begin() + (std::ssize(waits) * percent + 99) / 100 - 1;
}

class Tally {
 public:
  void add(const WantedJob& job, const Fate& fate, bool wait_known) {
    ++outcome_.jobs;
    if (!fate.started()) {
      return;
    }
    ++outcome_.started;
    outcome_.used += fate.used;
    if (wait_known) {
      waits_.push_back(fate.start() - job.arrival);
    }
    if (fate.finished) {
      ++outcome_.finished;
      turnaround_ += (fate.end() - job.arrival).count();
    }
  }

  Outcome finish(const ResourceTime& available) {
    outcome_.available = available;
    if (!waits_.empty()) {
      Int128 sum = 0;
      for (const Duration wait : waits_) {
        sum += wait.count();
      }
      const auto p95 = percentile_in(waits_, 95);
      std::ranges::nth_element(waits_, p95);
      outcome_.waits = {mean(sum, waits_.size()), *p95, *std::max_element(p95, waits_.end())};
    }
    if (outcome_.finished > 0) {
      outcome_.turnaround_mean = mean(turnaround_, outcome_.finished);
    }
    return outcome_;
  }

 private:
  Outcome outcome_;
  std::vector<Duration> waits_;
  Int128 turnaround_ = 0;
};

ResourceTime available_in(const std::vector<TimedEvent>& setting, const Period& period) {
  ResourceTime available;
  Capacity capacity;
  for (std::size_t i = 0; i < setting.size(); ++i) {
    capacity.follow(setting[i].event);
    const Period until_next{setting[i].time, i + 1 < setting.size() ? setting[i + 1].time : never};
    available.add(capacity.total(), until_next.clipped_to(period).length());
  }
  return available;
}

// `fates` is null for the record's own.
Outcomes tallied(const Demand& demand, const std::vector<Fate>* fates, const std::vector<TimedEvent>& setting) {
  Tally all;
  absl::flat_hash_map<RoleId, Tally> roles;
  absl::flat_hash_map<UserId, Tally> users;
  Period busy = Period::nothing();
  for (std::size_t index = 0; index < demand.jobs.size(); ++index) {
    const WantedJob& job = demand.jobs[index];
    const Fate& fate = fates == nullptr ? job.recorded : (*fates)[index];
    for (Tally* tally : {&all, &roles[job.declared.role], &users[job.user]}) {
      tally->add(job, fate, fates != nullptr || job.wait_known);
    }
    busy.extend_to(Period{job.arrival, fate.started() ? fate.end() : Instant::min()});
  }
  const ResourceTime available =
      available_in(setting, busy.clipped_to({.from = demand.resumes_at.value_or(Instant::min())}));
  Outcomes outcomes{all.finish(available)};
  for (auto& [role, tally] : roles) {
    outcomes.roles[role] = tally.finish(available);
  }
  for (auto& [user, tally] : users) {
    outcomes.users[user] = tally.finish(available);
  }
  return outcomes;
}

}  // namespace

Outcomes outcomes_of(const Demand& demand, const std::vector<Fate>& fates, const std::vector<TimedEvent>& setting) {
  return tallied(demand, &fates, setting);
}

std::vector<Duration> wait_percentiles(const Demand& demand, const std::vector<Fate>* fates) {
  std::vector<Duration> waits;
  for (std::size_t index = 0; index < demand.jobs.size(); ++index) {
    const WantedJob& job = demand.jobs[index];
    if (const Fate& fate = fates == nullptr ? job.recorded : (*fates)[index];
        fate.started() && (fates != nullptr || job.wait_known)) {
      waits.push_back(fate.start() - job.arrival);
    }
  }
  std::ranges::sort(waits);
  std::vector<Duration> percentiles;
  for (std::ptrdiff_t percent = 1; percent <= 100 && !waits.empty(); ++percent) {
    percentiles.push_back(*percentile_in(waits, percent));
  }
  return percentiles;
}

Outcomes recorded_outcomes(const Demand& demand) { return tallied(demand, nullptr, demand.setting); }

}  // namespace fairledger
