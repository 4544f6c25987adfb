#include "ledger/usage/recorded_use.h"

#include <absl/container/flat_hash_set.h>

#include "allocator/constraints.h"
#include "ledger/history/named_nodes.h"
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
        account_changes_(history.account_changes()),
        by_job_(query_.goes_by(UsageKey::job)),
        by_gpu_type_(query_.goes_by(UsageKey::gpu_type)),
        reads_texts_(!query_.partition.empty() || !query_.qos.empty() || query_.goes_by(UsageKey::partition) ||
                     query_.goes_by(UsageKey::qos) || query_.goes_by(UsageKey::state)) {}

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
    slots_.clear();
    group_texts_ = {&block.texts_of(&JobDetails::partition), &block.texts_of(&JobDetails::qos),
                    &block.texts_of(&JobDetails::state)};
    names_ = &block.texts_of(&JobDetails::name);
    node_lists_ = &block.texts_of(&JobDetails::nodes);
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

  static std::string_view text_in(const JobBlock::Texts& texts, std::size_t row) {
    return texts.value(JobBlock::at(texts.numbers, row));
  }

  bool is_of_resized_pod(std::size_t row) const {
    return block_->has(JobBlock::from_kubernetes, row) &&
           (block_->has(JobBlock::wait_unknown, row) || text_in(*group_texts_[2], row) == resized_state);
  }

  Tenant tenant_of_row(std::size_t row) const {
    const Name& user = block_->name(JobBlock::user, row);
    const Name& framework = block_->name(JobBlock::framework, row);
    const RoleId role = history_.nested(RoleId(block_->name(JobBlock::role, row)), block_->submit_of(row));
    return {UserId(user), role, FrameworkId(framework.empty() ? user : framework)};
  }

  std::optional<Slot> look_up(std::size_t row, std::string_view id, const Name& gpu_type, const Name& node = {}) {
    const auto text = [&](std::size_t which) { return Name(text_in(*group_texts_.at(which), row)); };
    const Name pod_name(by_job_ && block_->has(JobBlock::from_kubernetes, row) ? text_in(*names_, row) : "");
    return tally_.slot_of(tenant_of_row(row), {text(0), text(1), gpu_type, text(2), Name(id), pod_name, node});
  }

  std::optional<Slot> slot_of(std::size_t row) {
    // A block has fewer than 2^16 names, and of each text fewer than 2^16 values.
    const auto index = [&](JobBlock::Field field) { return static_cast<std::uint64_t>(block_->columns[field][row]); };
    const auto tree = static_cast<std::uint64_t>(std::ranges::upper_bound(account_changes_, block_->submit_of(row)) -
                                                 account_changes_.begin());
    std::uint64_t texts = 0;
    for (std::size_t which = 0; reads_texts_ && which < group_texts_.size(); ++which) {
      texts = texts << 16U | static_cast<std::uint64_t>(JobBlock::at(group_texts_.at(which)->numbers, row));
    }
    const auto [place, is_new] = slots_.try_emplace(
        {index(JobBlock::user) | index(JobBlock::role) << 16U | index(JobBlock::framework) << 32U | tree << 48U,
         texts});
    if (is_new) {
      place->second = look_up(row, {}, {});
    }
    return place->second;
  }

  std::vector<GpuPart> gpu_parts_of(std::size_t row) const {
    Resources held = block_->shape(JobBlock::other_shape, row);
    for (std::size_t kind = 0; kind < block_->kinds.size(); ++kind) {
      held.add(block_->kinds[kind], Amount::thousandths(block_->amounts[kind][row]));
    }
    return gpu_parts(held);
  }

  void add_row(std::size_t row, std::string_view id, const Period& run, bool is_running) {
    const Period counted = run.clipped_to(report_.period);
    if (counted.empty()) {
      return;
    }
    shortest_part_ = Duration::max();
    counted_in_ = is_of_resized_pod(row) ? &resized_pods_[Name(id)] : nullptr;
    const bool is_new_job = counted_in_ == nullptr || counted_in_->empty();
    if (by_gpu_type_ || by_node_) {
      add_parts(row, id, run);
    } else {
      add_part(row, by_job_ ? look_up(row, id, {}) : slot_of(row), run, whole_, {});
    }
    if (shortest_part_ == Duration::max()) {
      const auto lacks = [&](const Name& filter, std::size_t which) {
        return !filter.empty() && JobBlock::at(group_texts_.at(which)->numbers, row) == 0;
      };
      count_if(lacks(query_.partition, 0) || lacks(query_.qos, 1), unplaced_, row, id);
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
        slot_of(row)) {
      pod_notes_.count(tenant_of_row(row), JobId(text_in(*names_, row)), lacks);
    }
  }

  void count_if(bool holds, Note& note, std::size_t row, std::string_view id) const {
    if (holds) {
      const Tenant tenant = tenant_of_row(row);
      note.count(tenant.role, tenant.user,
                 JobId(block_->has(JobBlock::from_kubernetes, row) ? text_in(*names_, row) : id));
    }
  }

  void add_parts(std::size_t row, std::string_view id, const Period& run) {
    std::vector<AgentId> nodes = by_node_
                                     ? nodes_in(text_in(*node_lists_, row), AgentId(block_->name(JobBlock::agent, row)))
                                     : std::vector<AgentId>();
    nodes.resize(std::max<std::size_t>(nodes.size(), 1));
    for (const GpuPart& part : by_gpu_type_ ? gpu_parts_of(row) : std::vector{whole_}) {
      for (std::int64_t index = 0; const AgentId& node : nodes) {
        add_part(row, look_up(row, id, part.type, node.name()), run, part, {index++, std::ssize(nodes)});
      }
    }
  }

  void add_part(std::size_t row, std::optional<Slot> slot, const Period& run, const GpuPart& gpu_part,
                NodePart node_part) {
    if (!slot) {
      return;
    }
    const Duration suspended = std::min(Duration(block_->columns[JobBlock::suspended][row]), run.length());

    tally_.split(*slot, run, [&](UsageFigures& figures, const Period& part, std::uint32_t index) {
      const Duration lent(static_cast<Duration::rep>(spread_over(run, part, suspended.count())));
      const auto add = [&](const Kind& name, Amount amount) {
        // Slurm lends out the cpus of a suspended job, and does not bill for that time.
        const bool is_lent = lent != Duration::zero() && (name == Kind::cpus() || name == billing_);
        figures.used.add(name, node_part.of(gpu_part.of(
                                   name, AmountTime::of(amount, part.length() - (is_lent ? lent : Duration())))));
      };
      for (std::size_t kind = 0; kind < block_->kinds.size(); ++kind) {
        add(block_->kinds[kind], Amount::thousandths(block_->amounts[kind][row]));
      }
      for (const auto& [name, amount] : wanted_details(row)) {
        if (name.text() == "energy") {  // in joules for the whole run, which are watt-seconds already
          const Int128 all = AmountTime::of(amount, std::chrono::seconds(1)).count;
          figures.used.add(name, node_part.of(gpu_part.of(name, {spread_over(run, part, all)})));
        } else {
          add(name, amount);
        }
      }
      figures.jobs += counted_in_ == nullptr || counted_in_->emplace(*slot, index).second ? 1U : 0U;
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
  std::vector<Instant> account_changes_;
  bool by_job_;
  bool by_gpu_type_;
  bool reads_texts_;
  bool by_node_ = query_.goes_by(UsageKey::node);
  GpuPart whole_;
  Kind billing_ = billing_kind();

  const JobBlock* block_ = nullptr;
  std::array<const JobBlock::Texts*, 3> group_texts_{};  // partition, QOS and state
  const JobBlock::Texts* names_ = nullptr;
  const JobBlock::Texts* node_lists_ = nullptr;
  std::vector<Resources> wanted_details_;  // by shape
  absl::flat_hash_map<std::pair<std::uint64_t, std::uint64_t>, std::optional<Slot>> slots_;
  Duration shortest_part_{};  // of the row in hand

  // A pod counts once in each row of the report, however often it was resized.
  using ReportRows = absl::flat_hash_set<std::pair<Slot, std::uint32_t>>;
  absl::flat_hash_map<Name, ReportRows> resized_pods_;
  ReportRows* counted_in_ = nullptr;  // of the row in hand, if its pod is one of those

  Note still_running_ = counted_note(
      "still_running",
      fmt::format("Jobs that were still running when last seen count up to the end of the record, {}: {{count}}.",
                  query_.zone.rfc3339(history_.span().to)));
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
