#include "ledger/import/slurm/steps.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <tuple>
#include "allocator/error.h"
#include "ledger/import/slurm/sacct_fields.h"

namespace fairledger::sacct {
namespace {

// Slurm takes a sample every 30 seconds by default, so a shorter step may have none.
constexpr Duration surely_sampled = std::chrono::minutes(1);

// Without --noconvert, sacct writes 1536 as 1.50K.
double number_with_suffix(std::string_view cell) {
  const std::size_t power = cell.empty() ? 0 : std::string_view("KMGTP").find(cell.back()) + 1;
  const std::string_view digits = cell.substr(0, cell.size() - (power == 0 ? 0 : 1));
  double count = 0;
  const auto [after, error] = std::from_chars(digits.data(), digits.data() + digits.size(), count);
  count = std::ldexp(count, 10 * static_cast<int>(power));
  if (error != std::errc() || after != digits.data() + digits.size() || !std::isfinite(count) || count < 0 ||
      count > 8e15) {
    refuse("{} is not a size such as 1024K", quote(cell));
  }
  return count;
}

}  // namespace

std::optional<Amount> parse_size(std::string_view cell) {
  if (is_blank(cell)) {
    return std::nullopt;
  }
  return Amount::thousandths(std::llround(1000 * number_with_suffix(cell) / (1U << 20U)));
}

void Step::add_usage(std::string_view cell) {
  while (!cell.empty()) {
    const std::string_view entry = cell.substr(0, cell.find(','));
    cell.remove_prefix(std::min(entry.size() + 1, cell.size()));
    const std::string_view value = entry.substr(entry.find('=') + 1);
    if (entry.starts_with("cpu=")) {  // it falls short of TotalCPU, unless a signal kept children out of that
      cpu_time = std::max(cpu_time, parse_cpu_time(value));
    } else if (entry.starts_with("mem=")) {
      memory = parse_size(value);
    } else if (entry.starts_with("gres/gpumem=")) {
      gpu_memory = parse_size(value);
    } else if (entry.starts_with("gres/gpuutil=")) {
      gpu_percent = Amount::thousandths(std::llround(1000 * number_with_suffix(value)));
    }
  }
}

// sacct shows only the steps that ran in the period that it was asked for, and a node that fails takes its figures
// along. Steps are numbered from 0, or after a requeue from where the run before stopped.
bool StepFold::misses_steps(const ObservedJob& job, bool has_memory) const {
  const Step* first = nullptr;
  for (const Step& step : steps_) {
    const bool is_silent = has_memory && !step.is_extern && step.cpu_time == Duration() && !step.lacks_tasks &&
                           step.memory.value_or(Amount()).is_zero();
    if (step.period.to == never || (is_silent && step.period.length() >= surely_sampled)) {
      return true;
    }
    first = step.number && (first == nullptr || step.number < first->number) ? &step : first;
  }
  return first != nullptr && first->number != 0 && first->period.from > job.start.value() + surely_sampled;
}

// A step that ends does not overlap one that starts in the same second.
std::optional<Amount> StepFold::peak_of(std::optional<Amount> Step::*size) const {
  enum class Change : std::uint8_t { ends, passes, starts };
  absl::InlinedVector<std::tuple<Instant, Change, Amount>, 6> changes;
  for (const Step& step : steps_) {
    if (const std::optional<Amount>& amount = step.*size; amount && step.period.empty()) {
      changes.emplace_back(step.period.from, Change::passes, *amount);
    } else if (amount) {
      changes.emplace_back(step.period.from, Change::starts, *amount);
      changes.emplace_back(step.period.to, Change::ends, *amount);
    }
  }
  std::ranges::sort(changes);
  std::optional<Amount> peak;
  Amount held;
  for (const auto& [time, change, amount] : changes) {
    if (change == Change::ends) {
      held -= amount;
      continue;
    }
    peak = std::max(peak.value_or(Amount()), std::min(held + amount, Amount::max()));
    held = change == Change::starts ? std::min(held + amount, Amount::max()) : held;
  }
  return peak;
}

std::optional<Amount> StepFold::gpu_utilization_of(const ObservedJob& job) const {
  const Period run{job.start.value(), job.end.value()};
  const Amount gpus = job.resources[Kind::gpus()];
  std::optional<double> busy;
  for (const Step& step : steps_) {
    if (step.gpu_percent && !gpus.is_zero() && !run.empty()) {
      busy = busy.value_or(0) +
             Fraction::of(*step.gpu_percent, gpus).approximate() / 100 *
                 Fraction{step.period.clipped_to(run).length().count(), run.length().count()}.approximate();
    }
  }
  return busy ? std::optional(Amount::thousandths(std::llround(1000 * std::min(*busy, 1.0)))) : std::nullopt;
}

StepFold::Result StepFold::result_for(const ObservedJob& job, bool has_cpu_time, bool has_memory) const {
  if (!job.start || !job.end) {
    return {};
  }
  if (is_spoilt_) {
    return {.lack = Lack::unreadable};
  }
  Duration of_steps{};
  std::ranges::for_each(steps_,
                        [&](const Step& step) { of_steps = std::min(of_steps + step.cpu_time, Duration::max() / 2); });
  const std::optional<Amount> memory = peak_of(&Step::memory);
  const bool lacks_tasks = std::ranges::any_of(steps_, &Step::lacks_tasks);
  const bool is_sampled = !memory.value_or(Amount()).is_zero();
  if (cpu_time_ + of_steps == Duration() && !is_sampled) {  // as with `sacct -X`, or with no JobAcctGatherType
    return {.lack = lacks_tasks ? Lack::tasks : Lack::nothing};
  }
  if (misses_steps(job, has_memory)) {
    return {.lack = Lack::steps};
  }
  MeasuredUse use;
  if (has_cpu_time) {
    use.cpu_seconds =
        Amount::thousandths(std::chrono::floor<std::chrono::milliseconds>(std::max(cpu_time_, of_steps)).count());
  }
  // From an hour on, each time is cut to whole seconds.
  if (cpu_time_ > of_steps + std::chrono::seconds(std::ssize(steps_) + 1) || steps_.empty()) {
    return {use.rounded(), has_memory && !steps_.empty() ? Lack::steps : Lack::nothing};
  }
  use.mem_peak = is_sampled && !lacks_tasks ? memory : std::nullopt;
  use.gpu_utilization = gpu_utilization_of(job);
  use.gpu_mem_peak = job.resources[Kind::gpus()].is_zero() ? std::nullopt : peak_of(&Step::gpu_memory);
  return {use.rounded(), lacks_tasks ? Lack::tasks : Lack::nothing};
}

}  // namespace fairledger::sacct
