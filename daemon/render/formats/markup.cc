#include "daemon/render/formats/markup.h"

#include <fmt/format.h>

#include <kainjow/mustache.hpp>

namespace fairledger::render::html {
namespace {

namespace mustache = kainjow::mustache;

mustache::data data_of(const Fields& fields) {
  const auto list_of = [](const std::vector<Fields>& items) {
    mustache::data list(mustache::data::type::list);
    std::ranges::for_each(items, [&](const Fields& item) { list.push_back(data_of(item)); });
    return list;
  };
  mustache::data object;
  for (const auto& [name, value] : fields) {
    object.set(std::string(name),
               std::visit(Overloaded{list_of, [](const auto& plain) { return mustache::data(plain); }}, value));
  }
  return object;
}

Fields fields_of(const Cell& cell, const Grid::Column& column) {
  constexpr std::array tones{"", " strong", " good", " bad", " faint"};
  std::vector<Fields> bars;
  bars.reserve(cell.bars.size());
  for (const auto& [look, from, to] : cell.bars) {
    bars.push_back({{"look", std::string(look)},
                    {"x", fmt::format("{:.2f}", 100 * std::min(from, to))},
                    {"width", fmt::format("{:.2f}", 100 * std::abs(to - from))}});
  }
  return {{"text", cell.text},
          {"look", fmt::format("{}{}", column.is_number ? "n" : "t", tones.at(static_cast<std::size_t>(cell.tone)))},
          {"is_fixed", !column.is_sortable},
          {"has_link", !cell.link.empty()},
          {"link", cell.link},
          {"is_long", cell.text.size() > 32},
          {"has_exact", cell.exact.has_value()},
          {"exact", cell.exact.value_or("")},
          {"has_bars", !bars.empty()},
          {"bars", std::move(bars)}};
}

}  // namespace

std::string asset(std::string_view name, std::string_view extension) {
  const auto found = assets().find(fmt::format("{}.{}", name, extension));
  return found == assets().end() ? "" : std::string(found->second);
}

std::string filled(std::string_view name, const Fields& fields) {
  mustache::mustache form(asset(name, "html"));
  std::string text = form.render(data_of(fields));
  expect(form.is_valid(), "a template is well formed");
  return text;
}

std::string table_markup(const Grid& grid) {
  const std::size_t columns = grid.columns.size();
  const std::size_t count = grid.cells.size() / columns;
  std::array<std::vector<Fields>, 3> parts;
  for (std::size_t row = 0; row < count; ++row) {
    std::vector<Fields> cells;
    cells.reserve(columns);
    for (std::size_t column = 0; column < columns; ++column) {
      cells.push_back(fields_of(grid.cells[row * columns + column], grid.columns[column]));
    }
    const std::size_t depth = grid.cells[row * columns].depth;
    parts.at(row == 0                          ? 0
             : row + grid.closing_rows < count ? 1
                                               : 2)
        .push_back({{"cells", std::move(cells)}, {"is_nested", depth > 0}, {"depth", std::to_string(depth)}});
  }
  return filled("table", {{"head", std::move(parts[0])}, {"body", std::move(parts[1])}, {"foot", std::move(parts[2])}});
}

}  // namespace fairledger::render::html
