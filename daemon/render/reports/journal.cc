// The journal itself: its inputs, and its offers.
#include "allocator/resource_text.h"
#include "allocator/text.h"
#include "daemon/render/formats/table.h"
#include "daemon/render/reports.h"
#include "daemon/render/reports/entry_facts.h"
#include "daemon/render/reports/offer.h"
#include "ledger/history/provenance.h"
#include "ledger/history/registered_cluster.h"
#include "ledger/history/unknown_amounts.h"
#include "ledger/history/unsettled.h"
#include "ledger/text/amount_text.h"
#include "ledger/text/event_json.h"

namespace fairledger::render {
namespace {

// Takes lines of JSON, and writes them as they are or as rows.
class LogWriter {
 public:
  LogWriter(const View& view, const LedgerHead& ledger) : view_(view), table_(view, ledger) {
    table_.text_column("time").text_column("type").text_column("fields");
  }

  void add(const Record& record) {
    append_json_lines(lines_, record);
    take_lines(record.time);
  }
  void add(const ObservedJob& job, Instant record_end) {
    append_json_line(lines_, job, record_end);
    take_lines(job.submit);
  }
  void add_fact(const auto& fact, Instant time) {
    append_json_line(lines_, fact);
    take_lines(std::max(time, Instant()));
  }
  void add(const BillingEntry& entry) {
    const EntryFacts facts = EntryFacts::of(view_, entry);
    JsonWriter json(lines_);
    json.begin_object().key("t").seconds(entry.stamp.made.time_since_epoch()).key("type").text("billing_entry");
    facts.write_fields(json.key("kind").text(facts.kind));
    json.end_object();
    lines_ += '\n';
    take_lines(entry.stamp.made);
  }
  void finish() { view_.format == Format::json ? view_.write(lines_) : table_.finish(); }

 private:
  void take_lines(Instant time) {
    if (view_.format != Format::json) {
      for (std::string_view line : split(lines_, "\n")) {
        constexpr std::string_view before_type = R"("type": ")";
        line.remove_prefix(line.find(before_type) + before_type.size());
        const std::size_t type_end = line.find('"');
        table_ << view_.zone.rfc3339(time) << line.substr(0, type_end)
               << "{" + std::string(line.substr(line.find_first_not_of(", ", type_end + 1)));
      }
      lines_.clear();
    } else if (lines_.size() > std::size_t{1} << 16U) {
      view_.write(std::exchange(lines_, {}));
    }
  }

  const View& view_;
  Table table_;
  std::string lines_;
};

// What stands, not what was voided or replaced, so that importing it gives the same history.
void write_observed(LogWriter& log, const ObservedHistory& history, const Period& period) {
  RegisteredCluster cluster = registered_cluster(history);
  for (TimedEvent& timed : cluster.config_changes) {
    if (timed.time < period.to) {
      log.add({timed.time, AppliedEvent{std::move(timed.event)}});
    }
  }
  history.for_each_row(period, [&](RowNumber row, const ObservedJob& job) {
    if (period.contains(job.submit)) {
      log.add(job, history.span().to);
      if (const auto runaway = history.runaways().find(row);
          runaway != history.runaways().end() && runaway->second.is_lost) {
        log.add_fact(LostJob{job.job, job.submit, runaway->second.end}, job.submit);
      }
    }
  });
  for (const ObservedWorkload& workload : history.workloads()) {
    if (period.contains(workload.created)) {
      log.add_fact(workload, workload.created);
    }
  }
  for (const Outage& outage : history.outages()) {
    if (!outage.period.clipped_to(period).empty()) {
      log.add_fact(outage, outage.period.from);
    }
  }
  std::ranges::for_each(unsettled_in(history, period),
                        [&](const SetAside& item) { log.add_fact(item, item.period.from); });
  std::ranges::move(unknown_use(history, period), std::back_inserter(cluster.unknown));
  for (const UnknownAmount& unknown : joined_within(std::move(cluster.unknown), period.clipped_to(history.span()))) {
    log.add_fact(unknown, unknown.period.from);
  }
  for (const auto& [gap, reason] : history.gaps()) {
    if (!gap.clipped_to(period).empty()) {
      log.add({gap.from, Gap{gap.to, reason}});
    }
  }
  for (const Period& sample : history.samples()) {
    if (!sample.clipped_to(period).empty()) {
      log.add({sample.from, Gap{sample.to, std::string(Gap::sample)}});
    }
  }
}

using VisitOffer = std::function<void(Instant, CycleNumber, const Offer&, const FrameworkId&)>;

void for_each_offer(const Journal& journal, const Period& period, std::optional<CycleNumber> only,
                    const VisitOffer& visit) {
  journal.scan({.from = only ? journal.seek(*only) : journal.seek(period.from)}, [&](LedgerSize /*position*/,
                                                                                     const Record& record) {
    const auto* const cycle = std::get_if<Cycle>(&record.body);
    if (cycle != nullptr && period.contains(record.time) && cycle->number == only.value_or(cycle->number)) {
      for (const Offer& offer : cycle->offers) {
        for (const FrameworkId& framework : offer.frameworks) {
          visit(record.time, cycle->number, offer, framework);
        }
      }
    }
    return record.time < period.to && (cycle == nullptr || cycle->number != only);
  });
}

}  // namespace

void show_log(const View& view, const Journal& journal, const Period& period) {
  LogWriter log(view, journal.head());
  if (journal.opening().kind == HistoryKind::observed) {
    write_observed(log, ObservedHistory(journal), period);
  } else {
    journal.scan({.from = journal.seek(period.from), .with_offers = false},
                 [&](LedgerSize /*position*/, const Record& record) {
                   if (period.contains(record.time)) {
                     log.add(record);
                   }
                   return record.time < period.to;
                 });
  }
  for (const auto& [size, entry] : journal.billing_entries()) {
    if (period.contains(entry.stamp.made)) {
      log.add(entry);
    }
  }
  log.finish();
  if (view.format != Format::json) {
    write_footer(view, journal.head(), opening_notes(journal));
  } else if (journal.opening().simulated) {
    view.aside(to_text(simulated_note()));
  }
}

void show_offers(const View& view, const Journal& journal, const Period& period, std::optional<CycleNumber> cycle) {
  Notes notes = opening_notes(journal);
  if (journal.opening().kind == HistoryKind::observed) {
    notes.push_back(general_note("no_cycles", "This history was imported, so it has no cycles and no offers."));
  }
  if (view.format == Format::json) {
    JsonResult result(view, journal.head(), notes);
    JsonWriter& json = result.key("offers").begin_array();
    for_each_offer(journal, period, cycle,
                   [&](Instant time, CycleNumber in, const Offer& offer, const FrameworkId& framework) {
                     write_offer(result.item(), view, in, time, offer, framework);
                   });
    json.end_array();
    result.finish();
    return;
  }
  Table table(view, journal.head());
  table.number_column("cycle")
      .text_column("time")
      .number_column("offer")
      .text_column("agent")
      .text_column("framework")
      .text_column("role");
  table.text_column("user")
      .text_column("resources")
      .number_column("chunks")
      .text_column("stage")
      .text_column("bound")
      .number_column("share_before");
  for_each_offer(journal, period, cycle,
                 [&](Instant time, CycleNumber in, const Offer& offer, const FrameworkId& framework) {
                   table << std::to_string(number(in)) << view.zone.rfc3339(time) << std::to_string(number(offer.id))
                         << offer.agent.text() << framework.text() << offer.role.text() << offer.user.text()
                         << to_text(offer.resources) << std::to_string(offer.chunks) << to_text(offer.stage)
                         << to_text(offer.bound)
                         << (view.format == Format::csv ? share_text(offer.share_before)
                                                        : format_percent(offer.share_before.approximate()));
                 });
  table.finish();
  write_footer(view, journal.head(), notes);
}

}  // namespace fairledger::render
