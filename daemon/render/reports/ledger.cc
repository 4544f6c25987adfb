// What a ledger holds, what an import added, and what verify found.
#include <fmt/format.h>

#include "allocator/resource_text.h"
#include "daemon/render/formats/table.h"
#include "daemon/render/formats/words.h"
#include "daemon/render/reports.h"
#include "daemon/render/reports/entry_facts.h"
#include "ledger/text/amount_text.h"

namespace fairledger::render {
namespace {

using Import = ObservedHistory::Import;

void write_span(JsonWriter& json, const View& view, const Period& span) {
  for (const auto& [key, time] : {std::pair("from", span.from), {"to", span.to}}) {
    json.key(key).text_or_null(span.is_nothing() ? "" : view.zone.rfc3339(time));
  }
}

Cell time_cell(const View& view, const Period& span, Instant time) {
  return span.is_nothing() ? Cell() : time_cell(view, time);
}

std::array<std::pair<const char*, std::uint64_t>, 6> counts_of(const BatchEnd& batch) {
  const auto& [rows, repeats, updates, left_out, bad_rows] = batch.counts;
  return {{{"rows", rows},
           {"new", rows - repeats - updates},
           {"repeats", repeats},
           {"updates", updates},
           {"left_out", left_out},
           {"bad_rows", bad_rows}}};
}

void write_import(JsonWriter& json, const View& view, const Import& import) {
  json.begin_object().key("id").number(number(import.batch.import)).key("files").texts(import.batch.sources);
  write_span(json.key("format").text(import.batch.format), view, import.batch.span);
  for (const auto& [key, count] : counts_of(import.batch)) {
    json.key(key).number(count);
  }
  json.key("size").number(import.size_after).key("void").flag(import.voided_at.has_value());
  if (import.voided_at) {
    json.key("voided_at_size").number(*import.voided_at);
  }
  json.end_object();
}

void write_imports(const View& view, const LedgerHead& ledger, const std::vector<Import>& imports) {
  Table table(view, ledger);
  table.number_column("import").text_column("files").text_column("from").text_column("to");
  for (const auto& [key, count] : counts_of({})) {
    table.number_column(key);
  }
  table.number_column("size").number_column("voided_at_size");
  for (const auto& [batch, size, voided_at, other_records, first_row] : imports) {
    table << number(batch.import) << fmt::to_string(fmt::join(batch.sources, " "))
          << time_cell(view, batch.span, batch.span.from) << time_cell(view, batch.span, batch.span.to);
    for (const auto& [key, count] : counts_of(batch)) {
      table << count;
    }
    table << std::to_string(size) << (voided_at ? std::to_string(*voided_at) : "");
  }
  table.finish();
}

void write_set_aside(JsonResult& result, const View& view, const std::vector<SetAside>& items) {
  result.objects("set_aside", items, [&](JsonWriter& json, const auto& each) {
    const auto& [kind, name, period, cause, role, user] = each;
    json.key("kind").text(to_text(kind)).key("name").text_or_null(name);
    json.key("from").text_or_null(period.from < Instant() ? "" : view.zone.rfc3339(period.from));
    json.key("to").text_or_null(period.to == never ? "" : view.zone.rfc3339(period.to));
    json.key("role").text_or_null(role.text()).key("user").text_or_null(user.text()).key("cause").text(cause);
  });
}

void write_set_aside(const View& view, const std::vector<SetAside>& items) {
  Table table(view, {});
  table.text_column("set aside").text_column("name").text_column("from").text_column("to").text_column("cause");
  for (const SetAside& item : items) {
    table << to_text(item.kind) << item.name
          << (item.period.from < Instant() ? Cell() : time_cell(view, item.period.from))
          << (item.period.to == never ? Cell() : time_cell(view, item.period.to)) << item.cause;
  }
  table.finish();
}

std::array<std::pair<const char*, std::uint64_t>, 6> counts_of_ledger(const LedgerSummary& summary) {
  return {{{"jobs", summary.jobs},
           {"roles", summary.roles},
           {"users", summary.users},
           {"cycles", summary.cycles},
           {"offers", summary.offers},
           {"agents", summary.agents}}};
}

void show_json(const View& view, const LedgerSummary& summary) {
  JsonResult result(view, summary.ledger, summary.notes);
  result.key("format_version").number(summary.versions.format).key("rules_version").number(summary.versions.rules);
  result.key("kind").text(summary.opening.kind == HistoryKind::observed ? "observed" : "decided");
  write_span(result.key("simulated").flag(summary.opening.simulated).break_line(), view, summary.span);
  for (const auto& [key, count] : counts_of_ledger(summary)) {
    result.key(key).number(count);
  }
  result.key("cluster").amounts(summary.cluster);
  result.key("policy").raw(summary.policy.json());
  JsonWriter& json = result.key("imports").begin_array();
  for (const Import& import : summary.imports) {
    write_import(result.item(), view, import);
  }
  json.end_array();
  write_set_aside(result, view, summary.set_aside);
  write_entries(result, view, summary.billing_entries);
  result.finish();
}

}  // namespace

void show(const View& view, const LedgerSummary& summary) {
  if (view.format == Format::json) {
    show_json(view, summary);
    return;
  }
  const bool is_csv = view.format == Format::csv;
  if (!is_csv) {
    write_caveats(view, summary.notes, 0);
  }
  Table table(view, summary.ledger);
  table.text_column(is_csv ? "key" : "history").text_column(is_csv ? "value" : view.history);
  table << "from" << time_cell(view, summary.span, summary.span.from) << "to"
        << time_cell(view, summary.span, summary.span.to);
  for (const auto& [key, count] : counts_of_ledger(summary)) {
    const std::string_view one = std::string_view(key).substr(0, std::string_view(key).size() - 1);
    if (is_csv || view.history != "observed" || (one != "cycle" && one != "offer")) {
      table << (one == "job" && !is_csv ? std::string(view.words.run) : word_for(view, one)) + "s" << count;
    }
  }
  table << "cluster" << (is_csv ? to_text(summary.cluster) : describe(summary.cluster));
  const std::vector<std::string> settings = summary.policy.settings();
  for (const std::string& setting : settings.empty() ? std::vector<std::string>{"the defaults"} : settings) {
    table << "policy" << setting;
  }
  table.finish();
  if (!is_csv && !summary.imports.empty()) {
    view.write("\n");
    write_imports(view, summary.ledger, summary.imports);
  }
  if (!is_csv && !summary.set_aside.empty()) {
    view.write("\n");
    write_set_aside(view, summary.set_aside);
  }
  if (!is_csv && !summary.billing_entries.empty()) {
    view.write("\n");
    write_entries(view, summary.billing_entries);
  }
  write_footer(view, summary.ledger, summary.notes);
}

void show(const View& view, const ImportResult& result) {
  const BatchEnd& batch = result.batch;
  const Import import{batch, result.ledger.size, batch.voids ? std::optional(result.ledger.size) : std::nullopt};
  Notes effects;
  for (const std::string& effect : result.effects_on_past) {
    effects.push_back(private_note("effect_on_past", "{}", effect));
  }
  if (view.format == Format::json) {
    Notes notes = effects;
    notes.insert(notes.end(), batch.notes.begin(), batch.notes.end());
    JsonResult json(view, result.ledger, notes);
    write_import(json.key("import"), view, import);
    write_set_aside(json, view, result.unsettled);
    json.finish();
    return;
  }
  if (view.format == Format::csv) {
    write_imports(view, result.ledger, {import});
  } else if (batch.voids) {
    view.write(
        fmt::format("Import {} is void. It stays in the journal, and no longer counts.\n", number(batch.import)));
  } else {
    const auto& [rows, repeats, updates, left_out, bad_rows] = batch.counts;
    view.write(fmt::format("Import {}: {} new jobs, {} repeats, {} updates, {} rows left out, {} bad rows skipped.\n",
                           number(batch.import), format_number(rows - repeats - updates), format_number(repeats),
                           format_number(updates), format_number(left_out), format_number(bad_rows)));
    if (batch.workloads > 0) {
      view.write(
          fmt::format("Its jobs are pods. It also has {} of Kueue's Workloads.\n", format_number(batch.workloads)));
    }
    if (!batch.span.is_nothing()) {
      view.write(fmt::format("It spans {} to {} ({}).\n", view.zone.local(batch.span.from),
                             view.zone.local(batch.span.to), view.zone.name()));
    }
  }
  if (view.format == Format::table) {
    write_footer(view, result.ledger, effects);  // its other notes have been given as warnings
  }
}

void show(const View& view, const slurm::Collection& saved, std::string_view folder) {
  const std::string to = view.zone.rfc3339(saved.period.to);
  if (view.format == Format::json) {
    std::string text;
    JsonWriter(text)
        .begin_object()
        .key("folder")
        .text(folder)
        .key("cluster")
        .text(saved.cluster)
        .key("to")
        .text(to)
        .end_object();
    view.write(text + '\n');
  } else if (view.format == Format::csv) {
    Table table(view, {});
    table.text_column("folder").text_column("cluster").text_column("to");
    table << folder << std::string_view(saved.cluster) << std::string_view(to);
    table.finish();
  } else {
    view.write(fmt::format("Saved cluster {} up to {}. Next: fairledger import {} --ledger DIR\n", quote(saved.cluster),
                           to, shell_word(folder)));
  }
}

void show(const View& view, const Verification& verification) {
  if (view.format == Format::json) {
    JsonResult result(view, verification.ledger, verification.notes);
    result.key("ok").flag(verification.passed());
    result.objects("checks", verification.checks, [&](JsonWriter& json, const auto& each) {
      const auto& [name, passed, detail] = each;
      json.key("check").text(name).key("ok").flag(passed).key("detail").text(detail);
    });
    result.finish();
    return;
  }
  Table table(view, verification.ledger);
  table.text_column("check").text_column("result").text_column("detail");
  for (const auto& [name, passed, detail] : verification.checks) {
    table << name << (passed ? "ok" : "FAILED") << detail;
  }
  table.finish();
  write_footer(view, verification.ledger, verification.notes);
}

}  // namespace fairledger::render
