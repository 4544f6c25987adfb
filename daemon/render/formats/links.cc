#include "daemon/render/formats/links.h"

#include <boost/url/encode.hpp>
#include <boost/url/rfc/unreserved_chars.hpp>
#include "daemon/render/formats/words.h"

namespace fairledger::render {

std::string query_text(const LinkParameters& parameters) {
  std::string query;
  for (const auto& [name, value] : parameters) {
    if (!value.empty()) {
      query += fmt::format("{}{}={}", query.empty() ? "" : "&", name,
                           boost::urls::encode(value, boost::urls::unreserved_chars));
    }
  }
  return query;
}

std::string console_link(const View& view) {
  return view.links.root + (view.links.choices.empty() ? "" : "?" + view.links.choices);
}

std::string report_link(const View& view, std::string_view route, LinkParameters parameters, const Period& period) {
  if (view.links.root.empty() || view.format != Format::html) {
    return "";
  }
  parameters.insert(parameters.end(), {{"from", period.from == Period().from ? "" : view.zone.rfc3339(period.from)},
                                       {"to", period.to == never ? "" : view.zone.rfc3339(period.to)},
                                       {"tz", view.zone.name()},
                                       {"format", "html"},
                                       {"back", view.links.choices}});
  return fmt::format("{}v1/{}?{}", view.links.root, route, query_text(parameters));
}

Cell explained_cell(const View& view, std::string_view key, std::string_view name, const Period& period) {
  Cell cell{std::string(name)};
  if ((key == "role" || key == "user" || key == "job") && !name.empty() && !is_others(view, name)) {
    cell.link = report_link(view, "explain", {{key, cell.text}}, key == "job" ? Period() : period);
  }
  return cell;
}

}  // namespace fairledger::render
