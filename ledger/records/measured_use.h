#pragma once

#include <array>
#include <optional>
#include <string_view>
#include "allocator/amount.h"

namespace fairledger {

// What a run really used, as far as its scheduler measured that. A part that is missing is unknown, and not 0.
struct MeasuredUse {
  bool empty() const { return *this == MeasuredUse(); }
  // To the steps in which a ledger keeps it.
  MeasuredUse rounded() const;
  // A dump lacks the steps that lie outside its period, so of two figures the larger is nearer the truth.
  void complete_from(const MeasuredUse& other);

  friend bool operator==(const MeasuredUse&, const MeasuredUse&) = default;

  std::optional<Amount> cpu_seconds;
  std::optional<Amount> mem_peak;         // of all its tasks at one time, in MB
  std::optional<Amount> gpu_utilization;  // a part of its GPUs' time, from 0 to 1
  std::optional<Amount> gpu_mem_peak;
};

struct Measure {
  std::string_view key;  // in the log, in a CSV and in a list of jobs
  std::optional<Amount> MeasuredUse::*member;
  Amount step;
  Amount most;
};

// The order is part of the ledger format.
inline constexpr std::array<Measure, 4> measures{
    {{"cpu_s", &MeasuredUse::cpu_seconds, Amount::thousandths(1), Amount::units(100'000'000'000'000)},
     {"mem_peak", &MeasuredUse::mem_peak, Amount::units(1), Amount::units(1'000'000'000'000)},
     {"gpu_utilization", &MeasuredUse::gpu_utilization, Amount::thousandths(1), Amount::units(1)},
     {"gpu_mem_peak", &MeasuredUse::gpu_mem_peak, Amount::units(1), Amount::units(1'000'000'000'000)}}};

// A number in the measure's own unit. Refuses one that is out of its range.
Amount parse_measure(const Measure& measure, std::string_view text);

}  // namespace fairledger
