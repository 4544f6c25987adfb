#pragma once

#include <map>
#include <variant>

#include "daemon/render/formats/table.h"

namespace fairledger::render::html {

// Templates take a string as {{name}}, which escapes it. Only these functions' results go into {{{name}}}.
struct Field;
using Fields = std::vector<Field>;
struct Field {
  std::string_view name;
  std::variant<std::string, bool, std::vector<Fields>> value;
};

// The files of html/assets/, and Debian's Chart.js as chart.min.js, by name. The build writes its definition.
const std::map<std::string_view, std::string_view>& assets();
// Empty if there is none.
std::string asset(std::string_view name, std::string_view extension);

// The template of that name, filled in.
std::string filled(std::string_view name, const Fields& fields);
std::string table_markup(const Grid& grid);

}  // namespace fairledger::render::html
