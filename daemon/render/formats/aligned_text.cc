
#include <algorithm>
#include <numeric>
#include <span>

#include "allocator/text.h"
#include "daemon/render/formats/table.h"

namespace fairledger::render {
namespace {

constexpr std::size_t gap = 2;

// Breaks at a space if there is one, and never within a character.
std::vector<std::string_view> lines_of(std::string_view text, std::size_t width) {
  std::vector<std::string_view> lines;
  while (width_of(text) > width) {
    std::size_t end = 0;
    for (std::size_t next = 1; next < text.size(); ++next) {
      if ((static_cast<unsigned char>(text[next]) & 0xC0U) != 0x80U) {
        if (end > 0 && width_of(text.substr(0, next)) > width) {
          break;
        }
        end = next;
      }
    }
    const std::size_t space = text.rfind(' ', end);
    end = space != std::string_view::npos && space > 0 ? space : end == 0 ? text.size() : end;
    lines.push_back(text.substr(0, end));
    text = trim(text.substr(end));
  }
  lines.push_back(text);
  return lines;
}

// A figure stays whole, and so does each word of a heading.
std::vector<std::size_t> least_widths(const Grid& grid) {
  constexpr std::size_t least_for_text = 10;
  const std::size_t columns = grid.columns.size();
  std::vector<std::size_t> least(columns);
  for (std::size_t i = 0; i < grid.cells.size(); ++i) {
    const std::string& text = grid.cells[i].text;
    std::size_t& width = least[i % columns];
    if (grid.has_headings && i < columns) {
      std::ranges::for_each(split(text, " "), [&](std::string_view word) { width = std::max(width, width_of(word)); });
    } else {
      width = std::max(width,
                       grid.columns[i % columns].is_number ? width_of(text) : std::min(width_of(text), least_for_text));
    }
  }
  return least;
}

// Narrows the columns that have the most to give. Nothing if that is not enough.
std::optional<std::vector<std::size_t>> widths_within(const Grid& grid, std::size_t room) {
  std::vector<std::size_t> widths;
  std::ranges::transform(grid.columns, std::back_inserter(widths), &Grid::Column::width);
  const std::size_t total = std::accumulate(widths.begin(), widths.end(), gap * (widths.size() - 1));
  if (room == 0 || total <= room) {
    return widths;
  }
  const std::vector<std::size_t> least = least_widths(grid);
  for (std::size_t over = total - room; over > 0; --over) {
    std::size_t widest = 0;
    for (std::size_t column = 0; column < widths.size(); ++column) {
      widest = widths[column] - least[column] > widths[widest] - least[widest] ? column : widest;
    }
    if (widths[widest]-- == least[widest]) {
      return std::nullopt;
    }
  }
  return widths;
}

void append_row(std::string& text, const View& view, const Grid& grid, std::span<const Cell> row,
                const std::vector<std::size_t>& widths) {
  std::vector<std::vector<std::string_view>> lines;
  std::size_t height = 0;
  for (std::size_t column = 0; column < row.size(); ++column) {
    height = std::max(height, lines.emplace_back(lines_of(row[column].text, widths[column])).size());
  }
  for (std::size_t line = 0; line < height; ++line) {
    for (std::size_t column = 0; column < row.size(); ++column) {
      const std::string_view part = line < lines[column].size() ? lines[column][line] : "";
      const std::size_t padding = widths[column] - std::min(width_of(part), widths[column]);
      const bool is_number = grid.columns[column].is_number;
      text.append(is_number ? padding : 0, ' ').append(toned(view, part, row[column].tone));
      text.append((is_number ? 0 : padding) + gap, ' ');
    }
    text.erase(text.find_last_not_of(' ') + 1).push_back('\n');
  }
}

// For a terminal that is too narrow for any table: a line for each cell.
std::string as_list(const View& view, const Grid& grid) {
  const std::size_t columns = grid.columns.size();
  std::string text;
  for (std::size_t i = columns; i < grid.cells.size(); ++i) {
    const std::string& heading = grid.cells[i % columns].text;
    text += i > columns && i % columns == 0 ? "\n" : "";
    if (!grid.cells[i].text.empty()) {
      text +=
          paragraph(view, heading + (heading.empty() ? "" : ": ") + grid.cells[i].text, i % columns == 0 ? "" : "  ");
    }
  }
  return text;
}

}  // namespace

std::string aligned_text(const View& view, Grid& grid) {
  const std::size_t columns = grid.columns.size();
  for (std::size_t i = 0; i < grid.cells.size(); ++i) {
    std::size_t& width = grid.columns[i % columns].width;
    width = std::max(width, width_of(grid.cells[i].text));
  }
  std::optional<std::vector<std::size_t>> widths = widths_within(grid, view.width);
  if (!widths && grid.has_headings) {
    return as_list(view, grid);
  }
  widths = widths ? widths : widths_within(grid, 0);
  std::string text;
  for (std::size_t first = 0; first < grid.cells.size(); first += columns) {
    append_row(text, view, grid, std::span(grid.cells).subspan(first, columns), *widths);
  }
  return text;
}

}  // namespace fairledger::render
