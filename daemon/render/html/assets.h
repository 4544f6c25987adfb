#pragma once

#include <map>
#include <string_view>

namespace fairledger::render::html {

// The files of assets/, and Debian's Chart.js as chart.min.js, by name. The build writes its definition.
const std::map<std::string_view, std::string_view>& assets();

}  // namespace fairledger::render::html
