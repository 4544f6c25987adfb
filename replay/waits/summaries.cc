#include "replay/waits/summaries.h"

namespace fairledger::audit {

std::vector<Instant> times_through(const Period& period, int most) {
  constexpr std::array seconds{1, 5, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10'800, 21'600, 43'200};
  const Duration least = period.length() / most;
  const auto* const found =
      std::ranges::find_if(seconds, [&](int count) { return std::chrono::seconds(count) > least; });
  const Duration step =
      found != seconds.end() ? std::chrono::seconds(*found) : std::chrono::ceil<std::chrono::days>(least + Duration(1));
  std::vector<Instant> times{period.from};
  for (Instant time = period.from - period.from.time_since_epoch() % step + step; time < period.to; time += step) {
    times.push_back(time);
  }
  times.push_back(period.to);
  return times;
}

void name_largest_work(const WorkOfHolder& work, const Kind& resource, Finding::Holder& holder) {
  constexpr std::size_t most_of_a_holder = 5;
  std::map<UserId, ResourceTime> users;
  for (const auto& [key, used] : work) {
    users[key.first] += used;
    holder.jobs.push_back({key.second, key.first, used});
  }
  holder.users.assign(users.begin(), users.end());
  keep_largest(holder.users, most_of_a_holder, [&](const auto& user) { return user.second[resource]; });
  keep_largest(holder.jobs, most_of_a_holder, [&](const Finding::HeldJob& job) { return job.used[resource]; });
}

}  // namespace fairledger::audit
