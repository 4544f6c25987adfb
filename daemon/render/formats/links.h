#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>
#include "daemon/render/formats/table.h"

namespace fairledger::render {

// Addresses of the daemon's pages. Each is empty for a page that stands alone, and keeps the reader's zone and choices.

using LinkParameters = std::vector<std::pair<std::string_view, std::string>>;

// As the query of an address. Empty values are left out.
std::string query_text(const LinkParameters& parameters);

std::string console_link(const View& view);
// `route` is "explain" or the like. An open end of the period is left out.
std::string report_link(const View& view, std::string_view route, LinkParameters parameters, const Period& period = {});

// A name that leads to why its jobs waited in the period, if `key` is "role" or "user". A job is found whenever it
// came.
Cell explained_cell(const View& view, std::string_view key, std::string_view name, const Period& period = {});

}  // namespace fairledger::render
