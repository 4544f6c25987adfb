#include "daemon/render/reports/billing/report_tables.h"

#include <fmt/format.h>

#include <set>

#include "ledger/text/amount_text.h"

namespace fairledger::render {
namespace {

Cell part_cell(std::optional<double> part, bool has_bar = false) {
  if (!part) {
    return {"-", ""};
  }
  Cell cell{format_percent(*part), fmt::format("{:.6f}", *part)};
  if (has_bar) {
    cell.bars = {{"good", 0, std::min(*part, 1.0)}};
  }
  return cell;
}

// The tables of one report. Without a period before, they have no columns for it.
class ReportTables {
 public:
  ReportTables(const View& view, const PeriodReport& report)
      : report_(report), now_(report.figures), table_(view, {}) {}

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
    table_.text_column("partition").text_column("CPUs of a job");
    for (const char* heading : {"jobs", "median wait", "95% wait at most"}) {
      add_compared_column(heading);
    }
    const auto add_row = [&](std::string_view label, std::string_view size, const WaitFigures& waits,
                             const WaitFigures& earlier) {
      if (waits.jobs + earlier.jobs > 0) {
        table_ << label << size;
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
      if (static_cast<WaitReason>(reason) > WaitReason::unexplained &&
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
      table_ << to_text(static_cast<WaitReason>(reason));
      add_compared(hours_of(now_.wait), hours_of(before().wait));
      add_compared(part_cell(part_of(now_.wait), /*has_bar=*/true), part_cell(part_of(before().wait)));
    }
    table_.finish();
  }

  void write_top(const char* key, PeriodFigures::Ranking PeriodFigures::*ranking) {
    std::vector<Kind> resources{Kind::cpus(), Kind::gpus()};
    std::erase_if(resources, [&](const Kind& name) { return now_.cluster.allocated[name].count == 0; });
    table_.text_column(key);
    std::ranges::for_each(resources, [&](const Kind& name) { add_compared_column(hours_unit(name)); });
    if (report_.currency) {
      add_compared_column(report_.currency->empty() ? "cost" : fmt::format("cost ({})", *report_.currency));
    }
    const std::map<Name, UsageFigures> earlier((before().*ranking).begin(), (before().*ranking).end());
    for (const auto& [name, figures] :
         std::span(now_.*ranking).first(std::min((now_.*ranking).size(), most_top_tenants))) {
      const UsageFigures then = earlier.contains(name) ? earlier.at(name) : UsageFigures();
      table_ << name.text();
      for (const Kind& resource : resources) {
        add_compared(hours_cell(resource, figures.used), hours_cell(resource, then.used));
      }
      if (report_.currency) {
        add_compared(money_cell(figures.cost), money_cell(then.cost));
      }
    }
    table_.finish();
  }

 private:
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

std::vector<TableSection> report_sections(const PeriodReport& report) {
  return {
      {"utilization", "Utilization, net of outages",
       [&](const View& view) { ReportTables(view, report).write_utilization(); }},
      {"waits", "Waits of the jobs that started", [&](const View& view) { ReportTables(view, report).write_waits(); }},
      {"reasons", "Waiting by reason", [&](const View& view) { ReportTables(view, report).write_reasons(); }},
      {"roles", "Top roles",
       [&](const View& view) { ReportTables(view, report).write_top("role", &PeriodFigures::roles); }},
      {"users", "Top users",
       [&](const View& view) { ReportTables(view, report).write_top("user", &PeriodFigures::users); }}};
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
