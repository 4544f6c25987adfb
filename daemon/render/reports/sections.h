#pragma once

#include "daemon/render/html/page.h"

// A report that is a row of tables under headings, in a terminal and on a page alike.
namespace fairledger::render {

struct TableSection {
  std::string id;
  std::string heading;
  std::function<void(const View&)> write;
  std::string hint;  // goes under the table
};

inline void write_sections(const View& view, const std::vector<TableSection>& sections) {
  for (const TableSection& section : sections) {
    view.write("\n" + toned(view, section.heading, Tone::strong) + ":\n");
    section.write(view);
    view.write(section.hint.empty() ? "" : paragraph(view, section.hint));
  }
}

// For {{#sections}}, with {{id}}, {{heading}}, {{{table}}} and {{hint}}.
inline std::vector<html::Fields> section_fields(const View& view, const std::vector<TableSection>& sections) {
  std::vector<html::Fields> fields;
  fields.reserve(sections.size());
  for (const auto& [id, heading, write, hint] : sections) {
    fields.push_back({{"id", id}, {"heading", heading}, {"table", html::markup_of(view, write)}, {"hint", hint}});
  }
  return fields;
}

}  // namespace fairledger::render
