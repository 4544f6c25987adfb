#include "ledger/usage/recorded_use.h"

#include <absl/container/flat_hash_set.h>

#include "allocator/constraints.h"
#include "ledger/history/named_nodes.h"
#include "ledger/history/vocabulary.h"
#include "ledger/usage/block_slots.h"
#include "ledger/usage/gpu_parts.h"
#include "ledger/usage/pod_notes.h"
#include "ledger/usage/spreading.h"

namespace fairledger {
namespace {

// Works straight from the columns of the blocks.
class ObservedUsage {
 public:
  ObservedUsage(const ObservedHistory& history, const JobChoice& jobs, UsageTally& tally, UsageReport& report)
      : history_(history),
        jobs_(jobs),
        tally_(tally),
        report_(report),
        query_(report.query),
        slots_(history, query_, tally),
        by_gpu_type_(query_.goes_by(UsageKey::gpu_type)) {}

  void add(const JobBlock& block, RowNumber first_row) {
    begin(block);
    block.for_each_id([&](std::size_t row, std::string_view id, std::string_view alias) {
      if (!history_.standing()[first_row + row] || !block.has(JobBlock::has_start, row)) {
        return;
      }
      const bool holds_something =
          std::ranges::any_of(block.amounts, [row](const JobBlock::Column& amounts) { return amounts[row] != 0; });
      if (block.has(JobBlock::from_kubernetes, row) && jobs_.takes_all()) {
        note_pod(row, history_.run_of(block, first_row, row), holds_something);
      }
      if (holds_something || !wanted_details(row).empty()) {
        const Period run = history_.run_of(block, first_row, row);
        const Period counted = run.clipped_to({.to = history_.span().to});
        const std::string_view known_as = alias.empty() ? id : alias;
        if (jobs_.takes_all()) {
          add_row(row, known_as, counted, run.to == never);
        } else if (const Name label = jobs_.label_of(Name(known_as), block.submit_of(row)); !label.empty()) {
          add_row(row, label.text(), counted, run.to == never);
        }
      }
    });
  }

  void add_notes_to_report() const {
    add_notes(report_.notes, {still_running_, suspensions_split_});
    std::ranges::for_each(lacking_, [&](const auto& each) { add_note(report_.notes, each.second); });
    add_note(report_.notes, unplaced_);
    pod_notes_.add_to(report_);
  }

 private:
  using Slot = UsageTally::Slot;

  void begin(const JobBlock& block) {
    block_ = &block;
    slots_.begin(block);
    names_ = &block.texts_of(&JobDetails::name);

    wanted_details_.assign(block.shapes.size(), {});
    for (std::size_t shape = 0; shape < block.shapes.size(); ++shape) {
      for (const auto& [name, amount] : block.shapes[shape]) {
        if (is_wanted(name)) {
          wanted_details_[shape].add(name, amount);
        }
      }
    }
  }

  bool is_wanted(const Kind& detail) const {
    return std::ranges::count(query_.resources, detail) != 0 || (query_.rates && query_.rates->names(detail)) ||
           (tally_.is_itemised() && is_shared_out(detail));
  }

  const Resources& wanted_details(std::size_t row) const {
    return wanted_details_[static_cast<std::size_t>(JobBlock::at(block_->details[JobBlock::other_shape], row))];
  }

  void add_row(std::size_t row, std::string_view id, const Period& run, bool is_running) {
    const Period counted = run.clipped_to(report_.period);
    if (counted.empty()) {
      return;
    }
    shortest_part_ = Duration::max();
    counted_in_ = slots_.is_of_resized_pod(row) ? &resized_pods_[Name(id)] : nullptr;
    const bool is_new_job = counted_in_ == nullptr || counted_in_->empty();
    slots_.for_each_part(row, id, [&](Slot slot, const GpuPart& gpu_part, NodePart node_part) {
      add_part(row, slot, run, gpu_part, node_part);
    });
    if (shortest_part_ == Duration::max()) {
      count_if(slots_.lacks_filtered_text(row), unplaced_, row, id);
      return;
    }
    report_.total.jobs += is_new_job ? 1U : 0U;
    count_if(is_running, still_running_, row, id);
    count_if(block_->columns[JobBlock::suspended][row] != 0 && shortest_part_ != run.length(), suspensions_split_, row,
             id);
    for (auto& [name, note] : lacking_) {
      count_if(wanted_details(row)[name].is_zero() && std::ranges::count(block_->kinds, name) == 0, note, row, id);
    }
  }

  void note_pod(std::size_t row, const Period& run, bool holds_something) {
    const Resources& other = block_->shape(JobBlock::other_shape, row);
    const auto gpus = static_cast<std::size_t>(std::ranges::find(block_->kinds, Kind::gpus()) - block_->kinds.begin());
    const PodNotes::Lacks lacks{.an_amount = !other[uncounted_kind()].is_zero(),
                                .a_request = !holds_something && block_->shape(JobBlock::requested_shape, row).empty(),
                                .a_gpu_type = (by_gpu_type_ || tally_.is_itemised()) && gpus < block_->kinds.size() &&
                                              block_->amounts[gpus][row] != 0 && other.empty()};
    if (lacks.anything() && !run.clipped_to(report_.period).clipped_to({.to = history_.span().to}).empty() &&
        slots_.slot_of(row)) {
      pod_notes_.count(slots_.tenant_of(row), JobId(names_->of_row(row)), lacks);
    }
  }

  void count_if(bool holds, Note& note, std::size_t row, std::string_view id) const {
    if (holds) {
      const Tenant tenant = slots_.tenant_of(row);
      note.count(tenant.role, tenant.user,
                 JobId(block_->has(JobBlock::from_kubernetes, row) ? names_->of_row(row) : id));
    }
  }

  void add_part(std::size_t row, Slot slot, const Period& run, const GpuPart& gpu_part, NodePart node_part) {
    const Duration suspended(block_->columns[JobBlock::suspended][row]);

    tally_.split(slot, run, [&](UsageFigures& figures, const Period& part, std::uint32_t index) {
      const auto add = [&](const Kind& name, Amount amount) {
        figures.used.add(name, node_part.of(gpu_part.of(name, used_in(part, run, suspended, name, amount))));
      };
      for (std::size_t kind = 0; kind < block_->kinds.size(); ++kind) {
        add(block_->kinds[kind], Amount::thousandths(block_->amounts[kind][row]));
      }
      for (const auto& [name, amount] : wanted_details(row)) {
        add(name, amount);
      }
      figures.jobs += counted_in_ == nullptr || counted_in_->emplace(slot, index).second ? 1U : 0U;
      shortest_part_ = std::min(shortest_part_, part.length());
    });
  }

  // Those that every job of Slurm has, so that a job without them was imported without them.
  std::map<Kind, Note> notes_on_lacking() const {
    std::map<Kind, Note> notes;
    for (const Kind& name : {billing_kind(), nodes_kind()}) {
      if (is_wanted(name)) {
        notes[name] = counted_note("missing_amounts",
                                   fmt::format("Jobs whose record has no {}, and so count nothing of it: {{count}}. "
                                               "Import them again from a dump with AllocTRES.",
                                               name.text()));
      }
    }
    return notes;
  }

  const ObservedHistory& history_;
  const JobChoice& jobs_;
  UsageTally& tally_;
  UsageReport& report_;
  const UsageQuery& query_;
  BlockSlots slots_;
  bool by_gpu_type_;

  const JobBlock* block_ = nullptr;

  const JobBlock::Texts* names_ = nullptr;

  std::vector<Resources> wanted_details_;  // by shape

  Duration shortest_part_{};  // of the row in hand

  // A pod counts once in each row of the report, however often it was resized.
  using ReportRows = absl::flat_hash_set<std::pair<Slot, std::uint32_t>>;
  absl::flat_hash_map<Name, ReportRows> resized_pods_;
  ReportRows* counted_in_ = nullptr;  // of the row in hand, if its pod is one of those

  Note still_running_ = counted_note(
      "still_running",
      fmt::format("{}s that were still running when last seen count up to the end of the record, {}: {{count}}.",
                  capitalised(vocabulary_of(history_).run), query_.zone.rfc3339(history_.span().to)));
  Note suspensions_split_ = counted_note("suspension_spread",
                                         "The record does not say when a job was suspended. Jobs whose suspended time "
                                         "is spread evenly over more than one period: {count}.");
  Note unplaced_ =
      counted_note("jobs_left_out", fmt::format("Jobs whose record has no {}, and so are left out: {{count}}.",
                                                query_.qos.empty()         ? "partition"
                                                : query_.partition.empty() ? "QOS"
                                                                           : "partition or no QOS"));
  std::map<Kind, Note> lacking_ = notes_on_lacking();
  PodNotes pod_notes_;
};

}  // namespace

void add_observed_usage(const ObservedHistory& history, const JobChoice& jobs, UsageTally& tally, UsageReport& report,
                        const Progress& progress) {
  ObservedUsage usage(history, jobs, tally, report);
  if (jobs.takes_all()) {
    history.for_each_block(report.period, std::bind_front(&ObservedUsage::add, &usage), progress);
  }
  for (const ObservedHistory::Block& block : history.blocks()) {
    if (jobs.touches(block.entry.span)) {
      usage.add(history.load_respelt(block), block.first_row);
    }
  }
  usage.add_notes_to_report();
}

}  // namespace fairledger
