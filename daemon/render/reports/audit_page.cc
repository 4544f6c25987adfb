#include "daemon/render/reports/audit_page.h"

#include <fmt/format.h>

#include <algorithm>

#include "daemon/render/formats/links.h"
#include "daemon/render/formats/words.h"
#include "daemon/render/reports/finding.h"
#include "ledger/text/amount_text.h"

namespace fairledger::render::html {
namespace {

void write_causes(const View& view, const Finding& finding) {
  const Kind& resource = finding.resource;
  Table table(view, {});
  table.text_column("cause").number_column(hours_unit(resource) + " short").number_column("part");
  for (std::size_t cause = 0; cause < cause_count; ++cause) {
    if (const ResourceTime& totals = finding.causes.at(cause); totals[resource].count > 0) {
      const double part = totals[resource].hours() / finding.shortfall[resource].hours();
      table << phrase_of(view, static_cast<Cause>(cause)) << hours_cell(resource, totals)
            << Cell{.text = format_percent(part), .bars = {{"bad", 0, part}}};
    }
  }
  table.finish();
}

void write_holders(const View& view, const Finding& finding, Level by) {
  const Kind& resource = finding.resource;
  Table table(view, {});
  table.key_column(to_text(by))
      .number_column(hours_unit(resource) +
                     (view.history == "observed" ? " above entitlement" : " above entitlement, with unused offers"));
  table.text_column(fmt::format("its largest {}", view.words.job)).text_column("of user");
  for (const Finding::Holder& holder : finding.held_by) {
    const Finding::HeldJob job = holder.jobs.empty() ? Finding::HeldJob() : holder.jobs.front();
    table << explained_cell(view, to_text(by), holder.tenant.text(), finding.period)
          << hours_cell(resource, holder.excess) << explained_cell(view, "job", job.job.text())
          << explained_cell(view, "user", job.user.text(), finding.period);
  }
  table.finish();
}

}  // namespace

std::vector<Fields> finding_fields(const View& view, const AuditReport& report) {
  const Level by = report.query.by;
  std::vector<Fields> all;
  for (const Finding& finding : report.findings) {
    const std::string link = explanation_link(view, finding, by);
    std::string kind(to_text(finding.kind));
    std::ranges::replace(kind, '_', ' ');
    all.push_back({{"kind", std::move(kind)},
                   {"is_same_incident", !all.empty() && report.findings[all.size() - 1].incident == finding.incident},
                   {"summary", prose_markup(summary_of(view, finding, by))},
                   {"has_causes", finding.shortfall[finding.resource].count > 0},
                   {"causes", markup_of(view, [&](const View& page) { write_causes(page, finding); })},
                   {"has_holders", finding.is_explained && !finding.held_by.empty()},
                   {"holders", markup_of(view, [&](const View& page) { write_holders(page, finding, by); })},
                   {"has_link", !link.empty()},
                   {"link", link}});
  }
  return all;
}

std::string policy_marks(const View& view, const AuditReport& report) {
  return markup_of(view, [&](const View& page) {
    Table table(page, {});
    table.text_column("time").text_column("change");
    for (const auto& [time, settings] : report.policy_changes) {
      table << time_cell(view, time) << fmt::to_string(fmt::join(settings, ", "));
    }
    table.finish();
  });
}

}  // namespace fairledger::render::html
