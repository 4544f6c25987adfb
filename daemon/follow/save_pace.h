#pragma once

#include <algorithm>
#include <chrono>

namespace fairledger::follow {

// Each save is an import, which every later query has to read. So rare news is saved within a second, and constant
// news once a minute, or less often if saving has become slow.
class SavePace {
 public:
  using Steady = std::chrono::steady_clock;

  bool allows_save() const { return Steady::now() >= std::max(not_before_, paid_until_ - burst); }
  bool is_stale() const { return Steady::now() >= last_save_ + std::chrono::minutes(10); }
  void put_off(Steady::duration pause) { not_before_ = Steady::now() + pause; }
  void count_save(Steady::duration took) {
    last_save_ = Steady::now();
    put_off(std::max<Steady::duration>(std::chrono::seconds(1), 20 * took));
    paid_until_ = std::max(paid_until_, last_save_) + std::chrono::minutes(1);
  }

 private:
  static constexpr auto burst = std::chrono::minutes(30);
  Steady::time_point last_save_ = Steady::now();
  Steady::time_point not_before_ = last_save_;
  Steady::time_point paid_until_ = last_save_;  // a minute for each save
};

}  // namespace fairledger::follow
