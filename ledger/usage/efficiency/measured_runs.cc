#include "ledger/usage/efficiency/measured_runs.h"

#include <algorithm>
#include <cmath>
#include <map>
#include "allocator/resource_names.h"
#include "ledger/records/stated_options.h"
#include "ledger/usage/block_slots.h"
#include "ledger/usage/efficiency/node_memory.h"
#include "ledger/usage/spreading.h"

namespace fairledger {
namespace {

class MeasuredRuns {
 public:
  MeasuredRuns(const ObservedHistory& history, const UsageQuery& query, const Period& period, EfficiencyTally& tally)
      : history_(history), period_(period), tally_(tally), slots_(history, query, tally), memory_(history) {}

  void add(const JobBlock& block, RowNumber first_row) {
    begin(block);
    block.for_each_id([&](std::size_t row, std::string_view id, std::string_view alias) {
      if (history_.standing()[first_row + row] && block.has(JobBlock::has_start, row) &&
          std::ranges::any_of(block.amounts, [row](const JobBlock::Column& amounts) { return amounts[row] != 0; })) {
        add_run(row, alias.empty() ? id : alias,
                history_.run_of(block, first_row, row).clipped_to({.to = history_.span().to}));
      }
    });
  }

  MeasuredCounts finish() {
    for (const auto& [names, count] : on_unknown_nodes_) {
      counts_.on_unknown_nodes.add({.role = names.first, .user = names.second, .count = count});
    }
    return std::move(counts_);
  }

 private:
  using Part = EfficiencyFigures::Part;

  void begin(const JobBlock& block) {
    block_ = &block;
    slots_.begin(block);
    for (const Part part : EfficiencyFigures::shown) {
      const auto kind = std::ranges::find(block.kinds, kinds_.at(part));
      held_.at(part) =
          kind == block.kinds.end() ? &none_ : &block.amounts[static_cast<std::size_t>(kind - block.kinds.begin())];
    }
    asked_.clear();
    for (const Resources& shape : block.shapes) {
      asked_.push_back({shape[Kind::cpus()], shape[Kind::mem()]});
    }
    node_lists_ = &block.texts_of(&JobDetails::nodes);
    options_ = &block.texts_of(&JobDetails::options);
    is_exclusive_.clear();
    for (std::int64_t number = 0; number <= std::ssize(options_->ends); ++number) {
      is_exclusive_.push_back(StatedOptions::parse(options_->value(number)).is_exclusive);
    }
  }

  Amount held(Part part, std::size_t row) const { return Amount::thousandths(JobBlock::at(*held_[part], row)); }

  // Who says --exclusive asks for all that they get.
  Amount asked(Part part, std::size_t row) const {
    const Amount amount =
        asked_[static_cast<std::size_t>(JobBlock::at(block_->details[JobBlock::requested_shape], row))][part];
    return amount.is_zero() || is_exclusive_[static_cast<std::size_t>(JobBlock::at(options_->numbers, row))]
               ? held(part, row)
               : std::min(amount, held(part, row));
  }

  MeasuredTime cpus_of(std::size_t row, Amount cpu_seconds, Duration awake) const {
    MeasuredTime time{AmountTime::of(held(Part::cpus, row), awake)};
    time.used = std::min(time.allocated, AmountTime::of(cpu_seconds, std::chrono::seconds(1)));
    time.excused = time.allocated - std::max(time.used, AmountTime::of(asked(Part::cpus, row), awake));
    return time;
  }

  MeasuredTime memory_of(std::size_t row, Amount peak, Duration length) {
    const Amount all = held(Part::mem, row);
    const Amount used = std::min(all, peak);
    const std::optional<NodeMemory::Rate> rate =
        memory_.knows_nothing() ? std::nullopt
                                : memory_.rate_of(node_lists_->of_row(row), block_->name(JobBlock::agent, row));
    is_on_unknown_nodes_ = !rate && used < all;
    const auto with = [&](Part part, double for_each) {
      return static_cast<double>(held(part, row).thousandths()) * for_each;
    };
    const double harmless =
        rate ? std::max(with(Part::cpus, rate->for_each_cpu), with(Part::gpus, rate->for_each_gpu)) : HUGE_VAL;
    const Amount blocking =
        asked(Part::mem, row) -
        std::max(used, Amount::thousandths(std::llround(std::min(harmless, static_cast<double>(all.thousandths())))));
    return {AmountTime::of(all, length), AmountTime::of(used, length), AmountTime::of(all - used - blocking, length)};
  }

  static MeasuredTime scaled(const MeasuredTime& time, Fraction factor) {
    const auto of = [&](AmountTime whole) { return AmountTime{whole.count / factor.denominator * factor.numerator}; };
    return {of(time.allocated), of(time.used), of(time.excused)};
  }

  // Of the whole run.
  void measure(std::size_t row, const MeasuredUse& use, Duration length) {
    const Duration awake = length - std::min(Duration(block_->columns[JobBlock::suspended][row]), length);
    run_.of[Part::cpus] = use.cpu_seconds ? cpus_of(row, *use.cpu_seconds, awake) : MeasuredTime();
    is_on_unknown_nodes_ = false;
    run_.of[Part::mem] = use.mem_peak ? memory_of(row, *use.mem_peak, length) : MeasuredTime();
    run_.of[Part::gpus] = {};
    if (const Amount gpus = held(Part::gpus, row); use.gpu_utilization) {
      run_.of[Part::gpus] = {
          AmountTime::of(gpus, length),
          AmountTime::of(Fraction::of(*use.gpu_utilization, Amount::units(1)).rounded_down(gpus), length)};
    }
    run_.time_limit = {};
    if (const Duration limit(block_->columns[JobBlock::time_limit][row]);
        block_->has(JobBlock::has_end, row) && limit > Duration()) {
      run_.time_limit = {AmountTime::of(Amount::units(1), limit),
                         AmountTime::of(Amount::units(1), std::min(awake, limit))};
    }
    const Part main = held(Part::gpus, row).is_zero() ? Part::cpus : Part::gpus;
    for (std::size_t part = Part::billing; part < parts_; ++part) {
      const Amount amount = block_->shape(JobBlock::other_shape, row)[kinds_.at(part)];
      run_.of.at(part) =
          held(main, row).is_zero() ? MeasuredTime() : scaled(run_.of.at(main), Fraction::of(amount, held(main, row)));
    }
  }

  void add_run(std::size_t row, std::string_view id, const Period& run) {
    if (run.clipped_to(period_).empty()) {
      return;
    }
    const MeasuredUse use = block_->measured_of(row);
    const std::uint64_t jobs = block_->has(JobBlock::from_kubernetes, row) && block_->has(JobBlock::wait_unknown, row)
                                   ? 0
                                   : 1;  // not a resize
    const std::uint64_t measured_jobs = use.empty() ? 0 : jobs;
    bool is_counted = false;
    slots_.for_each_part(row, id, [&](RowGrid::Slot slot, const GpuPart& gpu_part, NodePart node_part) {
      if (!std::exchange(is_counted, true)) {
        measure(row, use, run.length());
      }
      tally_.split(slot, run, [&](EfficiencyFigures& figures, const Period& part, std::uint32_t /*index*/) {
        const bool is_whole = part == run && gpu_part.is_whole && node_part.nodes == 1;
        const auto share = [&](AmountTime whole) {
          return is_whole ? whole
                          : node_part.of(gpu_part.of(kinds_[Part::cpus], {spread_over(run, part, whole.count)}));
        };
        const auto add = [&](MeasuredTime& sum, const MeasuredTime& time) {
          sum.allocated += share(time.allocated);
          sum.used += share(time.used);
          sum.excused += share(time.excused);
        };
        for (std::size_t index = 0; index < parts_; ++index) {
          add(figures.of[index], run_.of[index]);
        }
        add(figures.time_limit, run_.time_limit);
        figures.jobs += jobs;
        figures.measured_jobs += measured_jobs;
      });
    });
    if (is_counted) {
      counts_.jobs += jobs;
      counts_.measured_jobs += measured_jobs;
      if (is_on_unknown_nodes_ && !memory_.knows_nothing()) {
        const Tenant tenant = slots_.tenant_of(row);
        ++on_unknown_nodes_[{tenant.role, tenant.user}];
      }
      counts_.lacks_all_nodes |= is_on_unknown_nodes_ && memory_.knows_nothing();
    }
  }

  const ObservedHistory& history_;
  Period period_;
  EfficiencyTally& tally_;
  BlockSlots slots_;
  NodeMemory memory_;
  std::size_t parts_ = tally_.is_itemised() ? std::size_t{Part::part_count} : EfficiencyFigures::shown.size();
  std::array<Kind, Part::part_count> kinds_{Kind::cpus(), Kind::mem(), Kind::gpus(), billing_kind(), nodes_kind()};
  MeasuredCounts counts_;
  std::map<std::pair<RoleId, UserId>, std::uint64_t> on_unknown_nodes_;

  const JobBlock* block_ = nullptr;
  JobBlock::Column none_;
  std::array<const JobBlock::Column*, EfficiencyFigures::shown.size()> held_{};
  std::vector<std::array<Amount, 2>> asked_;  // cpus and memory, by shape
  const JobBlock::Texts* node_lists_ = nullptr;
  const JobBlock::Texts* options_ = nullptr;
  std::vector<bool> is_exclusive_;  // by the number of the options

  EfficiencyFigures run_;  // the one in hand; likewise the next
  bool is_on_unknown_nodes_ = false;
};

}  // namespace

MeasuredCounts add_measured_runs(const ObservedHistory& history, const UsageQuery& query, const Period& period,
                                 EfficiencyTally& tally, const Progress& progress) {
  MeasuredRuns runs(history, query, period, tally);
  history.for_each_block(period, std::bind_front(&MeasuredRuns::add, &runs), progress);
  return runs.finish();
}

}  // namespace fairledger
