#include "daemon/render/reports/billing/report_tables.h"

#include <fmt/format.h>

#include <set>

#include "daemon/render/formats/links.h"
#include "daemon/render/formats/words.h"
#include "daemon/render/reports/efficiency_figures.h"
#include "daemon/render/reports/waits.h"
#include "ledger/text/amount_text.h"

namespace fairledger::render {
namespace {

// The tables of one report. Without a period before, they have no columns for it.
class ReportTables {
 public:
  ReportTables(const View& view, const PeriodReport& report)
      : view_(view), report_(report), now_(report.figures), table_(view, {}) {}

  void write_utilization() {
    table_.text_column("partition").text_column("resource").number_column("capacity, hours").number_column("outage");
    const bool has_shared_nodes =
        std::ranges::any_of(now_.partitions, [](const auto& each) { return !each.second.use.by_others.empty(); });
    table_.number_column("allocated");
    if (has_shared_nodes) {
      table_.number_column("to other partitions");
    }
    table_.number_column("idle");
    add_compared_column("utilization");
    table_.all_have_mixed_units();
    const auto add_rows = [&](std::string_view label, const Utilization& use, const Utilization& earlier) {
      for (const Kind& name : reported_resources(use)) {
        const auto of_capacity = [&](const ResourceTime& totals) {
          return use.capacity[name] == AmountTime() ? Cell{"-", ""} : hours_cell(name, totals);
        };
        table_ << label << (name.is_in_bytes() ? "mem (GB)" : name.text()) << of_capacity(use.capacity)
               << of_capacity(use.outage) << hours_cell(name, use.allocated);
        if (has_shared_nodes) {
          table_ << of_capacity(use.by_others);
        }
        table_ << of_capacity(use.idle());
        add_compared(part_cell(use.part_used(name), /*has_bar=*/true), part_cell(earlier.part_used(name)));
      }
    };
    add_rows("(cluster)", now_.cluster, before().cluster);
    for (const auto& [name, partition] : now_.partitions) {
      if (has_partitions()) {
        add_rows(name.text(), partition.use, partition_before(name).use);
      }
    }
    table_.finish();
  }

  void write_waits() {
    table_.text_column("partition").text_column(fmt::format("CPUs of a {}", view_.words.job));
    add_compared_column(fmt::format("{}s", view_.words.job));
    for (const char* heading : {"median wait", "95% wait at most"}) {
      add_compared_column(heading);
    }
    const auto add_row = [&](std::string_view label, std::string_view size, const WaitFigures& waits,
                             const WaitFigures& earlier) {
      if (waits.jobs + earlier.jobs > 0) {
        table_ << Cell{.text = std::string(label), .depth = size == "any" ? 0U : 1U} << size;
        add_compared({format_number(waits.jobs), std::to_string(waits.jobs)},
                     {format_number(earlier.jobs), std::to_string(earlier.jobs)});
        add_compared(duration_cell(waits.median), duration_cell(earlier.median));
        add_compared(duration_cell(waits.p95), duration_cell(earlier.p95));
      }
    };
    add_row("(cluster)", "any", now_.waits, before().waits);
    for (const auto& [name, partition] : now_.partitions) {
      const PeriodFigures::Partition earlier = partition_before(name);
      if (has_partitions()) {
        add_row(name.text(), "any", partition.waits, earlier.waits);
      }
      for (std::size_t size = 0; size < partition.by_size.size(); ++size) {
        add_row(has_partitions() ? name.text() : "(cluster)", job_size_text(size), partition.by_size.at(size),
                earlier.by_size.at(size));
      }
    }
    table_.finish();
  }

  void write_reasons() {
    table_.text_column("reason");
    add_compared_column("hours");
    add_compared_column("part");
    for (std::size_t reason = 0; reason < wait_reason_count; ++reason) {
      if ((static_cast<WaitReason>(reason) > WaitReason::unexplained ||
           view_.words.scheduler == Vocabulary::Scheduler::kueue) &&
          now_.wait.lengths.at(reason) + before().wait.lengths.at(reason) == Duration::zero()) {
        continue;
      }
      const auto hours_of = [&](const WaitByReason& wait) {
        const Duration length = wait.lengths.at(reason);
        return Cell{format_number(length.count(), Duration(std::chrono::hours(1)).count(), 1), format_seconds(length)};
      };
      const auto part_of = [&](const WaitByReason& wait) {
        const std::chrono::duration<double> total = wait.total();
        return total.count() > 0 ? std::optional(wait.lengths.at(reason) / total) : std::nullopt;
      };
      table_ << label_of(view_, static_cast<WaitReason>(reason));
      add_compared(hours_of(now_.wait), hours_of(before().wait));
      add_compared(part_cell(part_of(now_.wait), /*has_bar=*/true), part_cell(part_of(before().wait)));
    }
    table_.finish();
  }

  void write_losses() {
    constexpr std::array<std::string_view, loss_names.size()> labels{"failed", "timed out", "preempted"};
    const std::vector<Kind> resources = top_resources();
    table_.text_column("ended as");
    add_compared_column("runs");
    std::ranges::for_each(resources, [&](const Kind& name) { add_compared_column(hours_unit(name)); });
    add_cost_column();
    for (std::size_t loss = 0; loss < labels.size(); ++loss) {
      const UsageFigures& figures = now_.lost.value().at(loss);
      const UsageFigures then = before().lost ? before().lost->at(loss) : UsageFigures();
      table_ << labels.at(loss);
      add_compared({format_number(figures.jobs), std::to_string(figures.jobs)},
                   {format_number(then.jobs), std::to_string(then.jobs)});
      add_use(resources, figures, then);
    }
    table_.finish();
  }

  void write_top(const char* key, PeriodFigures::Ranking PeriodFigures::*ranking) {
    const std::vector<Kind> resources = top_resources();
    table_.key_column(key);
    std::ranges::for_each(resources, [&](const Kind& name) { add_compared_column(hours_unit(name)); });
    add_cost_column();
    const std::map<Name, UsageFigures> earlier((before().*ranking).begin(), (before().*ranking).end());
    for (const auto& [name, figures] :
         std::span(now_.*ranking).first(std::min((now_.*ranking).size(), most_top_tenants))) {
      const UsageFigures then = earlier.contains(name) ? earlier.at(name) : UsageFigures();
      table_ << explained_cell(view_, key, name.text(), now_.period);
      add_use(resources, figures, then);
    }
    table_.finish();
  }

 private:
  std::vector<Kind> top_resources() const {
    std::vector<Kind> resources{Kind::cpus(), Kind::gpus()};
    std::erase_if(resources, [&](const Kind& name) { return now_.cluster.allocated[name].count == 0; });
    return resources;
  }

  void add_cost_column() {
    if (report_.currency) {
      add_compared_column(report_.currency->empty() ? "cost" : fmt::format("cost ({})", *report_.currency));
    }
  }

  void add_use(const std::vector<Kind>& resources, const UsageFigures& figures, const UsageFigures& then) {
    for (const Kind& resource : resources) {
      add_compared(hours_cell(resource, figures.used), hours_cell(resource, then.used));
    }
    if (report_.currency) {
      add_compared(money_cell(figures.cost), money_cell(then.cost));
    }
  }

  const PeriodFigures& before() const { return report_.before ? *report_.before : nothing_; }
  PeriodFigures::Partition partition_before(const Name& name) const {
    return before().partitions.contains(name) ? before().partitions.at(name) : PeriodFigures::Partition();
  }
  bool has_partitions() const { return now_.partitions.size() > now_.partitions.count(Name("unknown")); }

  void add_compared_column(const std::string& heading) {
    table_.number_column(heading);
    if (report_.before) {
      table_.number_column("before");
    }
  }
  void add_compared(Cell now, Cell before) {
    table_ << std::move(now);
    if (report_.before) {
      before.tone = Tone::faint;
      table_ << std::move(before);
    }
  }

  const View& view_;
  const PeriodReport& report_;
  const PeriodFigures& now_;
  PeriodFigures nothing_;
  Table table_;
};

}  // namespace

std::vector<Kind> reported_resources(const Utilization& use) {
  std::set<Kind> names;
  for (const ResourceTime* totals : {&use.capacity, &use.allocated}) {
    for (const auto& [name, total] : *totals) {
      if (name == Kind::cpus() || name == Kind::gpus() || name == Kind::mem() || is_gpu_type(name)) {
        names.insert(name);
      }
    }
  }
  return {names.begin(), names.end()};
}

std::vector<TableSection> report_sections(const View& outer, const PeriodReport& report) {
  constexpr std::string_view ranking = "by their largest part of all CPU-, GPU- or memory-hours";
  std::vector<TableSection> sections{
      {"utilization", "Utilization, net of outages",
       [&](const View& view) { ReportTables(view, report).write_utilization(); }},
      {"waits", fmt::format("Waits of the {}s that started", outer.words.job),
       [&](const View& view) { ReportTables(view, report).write_waits(); }},
      {"reasons", "Waiting by reason", [&](const View& view) { ReportTables(view, report).write_reasons(); }},
      {"roles", fmt::format("Top {}s, {}", outer.words.role, ranking),
       [&](const View& view) { ReportTables(view, report).write_top("role", &PeriodFigures::roles); }},
      {"users", fmt::format("Top users, {}", ranking),
       [&](const View& view) { ReportTables(view, report).write_top("user", &PeriodFigures::users); }}};
  if (report.figures.efficiency.measured_jobs > 0) {
    sections.push_back({"efficiency", "Efficiency: what jobs really used of what they were given",
                        [&](const View& view) { write_idle_table(view, report.figures.efficiency); }});
  }
  if (report.figures.lost) {
    sections.push_back({"lost", "Hours that went into runs that did not finish",
                        [&](const View& view) { ReportTables(view, report).write_losses(); }});
  }
  return sections;
}

void write_report_csv(const View& view, const PeriodReport& report) {
  Table table(view, report.ledger);
  table.text_column("from").text_column("to").text_column("partition").text_column("resource");
  for (const char* heading : {"capacity_s", "outage_s", "allocated_s", "idle_s", "utilization", "jobs", "wait_median_s",
                              "wait_p95_s", "by_others_s"}) {
    table.number_column(heading);
  }
  const auto add_rows = [&](const Period& period, std::string_view partition, const Utilization& use,
                            const WaitFigures& waits) {
    for (const Kind& name : reported_resources(use)) {
      const auto of_capacity = [&](const ResourceTime& totals) {
        return use.capacity[name] == AmountTime() ? Cell() : hours_cell(name, totals);
      };
      table << time_cell(view, period.from) << time_cell(view, period.to) << partition << name.text()
            << of_capacity(use.capacity) << of_capacity(use.outage) << hours_cell(name, use.allocated)
            << of_capacity(use.idle()) << part_cell(use.part_used(name)) << waits.jobs << duration_cell(waits.median)
            << duration_cell(waits.p95) << of_capacity(use.by_others);
    }
  };
  const auto add_period = [&](const PeriodFigures& figures) {
    add_rows(figures.period, "", figures.cluster, figures.waits);
    for (const auto& [name, partition] : figures.partitions) {
      add_rows(figures.period, name.text(), partition.use, partition.waits);
    }
  };
  add_period(report.figures);
  if (report.before) {
    add_period(*report.before);
  }
  table.finish();
}

}  // namespace fairledger::render
