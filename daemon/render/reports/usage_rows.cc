#include "daemon/render/reports/usage_rows.h"

#include "daemon/render/formats/links.h"
#include "daemon/render/formats/words.h"

namespace fairledger::render {

std::string filter_text(const View& view, const UsageQuery& query) {
  const auto part = [](std::string_view lead, std::string_view name) {
    return name.empty() ? "" : fmt::format(" {} {}", lead, quote(name));
  };
  return (query.role.empty() ? roles_text(view, query.within.roots()) : roles_text(view, {query.role})) +
         part("of user", query.user.text()) + part("in partition", query.partition.text()) +
         part("under QOS", query.qos.text());
}

std::string csv_name(const View& view, std::string_view report, const Period& period) {
  return fmt::format("{}-{:.10}-to-{:.10}.csv", report, view.zone.local(period.from), view.zone.local(period.to));
}

void write_period_and_currency(JsonResult& result, const View& view, const UsageQuery& query, const Period& period) {
  result.key("from").text(view.zone.rfc3339(period.from));
  result.key("to").text(view.zone.rfc3339(period.to));
  result.key("tz").text(view.zone.name());
  if (query.rates && !query.rates->currency.empty()) {
    result.key("currency").text(query.rates->currency);
  }
}

SubjectColumns::SubjectColumns(Table& table, const View& view, const UsageQuery& query, bool has_pods)
    : table_(table), view_(view), query_(query), keys_(query.row_keys()), has_pods_(has_pods) {
  if (query.every) {
    table.text_column("from");
  }
  if (query.every && view.format == Format::csv) {
    table.text_column("to");
  }
  for (const UsageKey key : keys_) {
    key == UsageKey::job&& has_pods&& view.format != Format::csv ? table.text_column("uid")
                                                                 : table.key_column(to_text(key));
  }
  if (has_pods) {
    table.text_column("name");
  }
}

void SubjectColumns::add(const RowSubject& row, std::string_view route_for_users) {
  if (query_.every) {
    Cell from = time_cell(view_, row.period.from);
    from.text = from.text.substr(0, from.text.find(" 00:00:00"));
    table_ << std::move(from);
  }
  if (query_.every && view_.format == Format::csv) {
    table_ << time_cell(view_, row.period.to);
  }
  for (const UsageKey key : keys_) {
    table_ << (key == UsageKey::user ? Cell{.text = std::string(row.name(key)),
                                            .link = report_link(view_, route_for_users,
                                                                {{"user", std::string(row.name(key))}}, row.period)}
                                     : explained_cell(view_, to_text(key), row.name(key), row.period));
  }
  if (has_pods_) {
    table_ << row.group.pod_name.text();
  }
}

void SubjectColumns::add_closing(std::string_view label) {
  table_.closing_row();
  for (std::size_t column = 0; column < keys_.size() + (query_.every ? 1 : 0) + (has_pods_ ? 1 : 0); ++column) {
    table_ << (column == 0 ? label : "");
  }
}

}  // namespace fairledger::render
