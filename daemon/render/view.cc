#include "daemon/render/view.h"

#include <algorithm>
#include <span>

#include "allocator/text.h"

namespace fairledger::render {

JsonResult::JsonResult(const View& view, const LedgerHead& ledger, const std::vector<std::string>& notes)
    : view_(view) {
  json_.begin_object();
  key("ledger").begin_object().key("size").number(ledger.size).key("root").text(to_hex(ledger.root)).end_object();
  key("history").text(view.history);
  key("notes").begin_array();
  for (const std::string& note : notes) {
    item().text(note);
  }
  json_.end_array();
}

JsonWriter& JsonResult::item() {
  if (text_.size() > std::size_t{1} << 16U) {
    view_.write(std::exchange(text_, {}));
  }
  return json_.break_line();
}

void JsonResult::finish() {
  json_.break_line().end_object();
  view_.write(text_ + '\n');
}

void write_seconds(JsonWriter& json, const ResourceTime& totals) {
  json.begin_object();
  for (const auto& [name, total] : totals) {
    json.key(name.text()).number(total.count, AmountTime::decimals);
  }
  json.end_object();
}

void write_caveats(const View& view, const std::vector<std::string>& notes, std::size_t caveats) {
  for (const std::string& note : std::span(notes).first(caveats)) {
    view.write(paragraph(note) + "\n");
  }
}

void write_footer(const View& view, const LedgerHead& ledger, const std::vector<std::string>& notes,
                  std::size_t caveats) {
  if (view.format == Format::csv) {
    std::ranges::for_each(notes, view.aside);
    return;
  }
  std::string text = "\n";
  for (const std::string& note : std::span(notes).subspan(caveats)) {
    text += paragraph(note, "- ");
  }
  view.write(fmt::format("{}Ledger size {}, root {}\n", text, ledger.size, to_hex(ledger.root)));
}

std::string paragraph(std::string_view text, std::string_view lead) {
  constexpr std::size_t width = 110;
  // A command is left whole, so that it can be copied.
  const std::size_t command = std::min(text.find("TZ=UTC sacct"), text.size());
  std::vector<std::string_view> words = split(text.substr(0, command), " ");
  if (command < text.size()) {
    words.push_back(text.substr(command));
  }
  std::string wrapped(lead);
  std::size_t column = lead.size();
  for (const std::string_view word : words) {
    if (column > lead.size()) {
      const bool fits = column + 1 + word.size() <= width;
      wrapped += fits ? " " : "\n" + std::string(lead.size(), ' ');
      column = fits ? column + 1 : lead.size();
    }
    wrapped += word;
    column += word.size();
  }
  return wrapped + '\n';
}

std::string shell_word(std::string_view text) {
  constexpr std::string_view harmless = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=%/.,:@";
  if (!text.empty() && text.find_first_not_of(harmless) == std::string_view::npos) {
    return std::string(text);
  }
  std::string word = "'";
  for (const char c : text) {
    word += c == '\'' ? R"('\'')" : std::string(1, c);
  }
  return word + "'";
}

}  // namespace fairledger::render
