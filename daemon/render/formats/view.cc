#include "daemon/render/formats/view.h"

#include <fmt/color.h>

#include <algorithm>

#include "allocator/text.h"

namespace fairledger::render {
namespace {

bool is_leading(const Note& note) { return note.is(note_codes::sample) || note.is(note_codes::kueue_unseen); }

void write_note_figures(JsonWriter& json, const Note::Part& part) {
  write_seconds(json.key("count").number(part.count).key("jobs").texts(part.jobs).key("used"), part.use);
  json.key("amount").number(part.amount.billionths, Money::decimals);
}

void write_note_details(JsonWriter& json, const View& view, const Note& note) {
  json.begin_object().name("code", note.code).key("text").text(to_text(note));
  if (!note.period.is_nothing()) {
    json.key("from").text(view.zone.rfc3339(note.period.from)).key("to").text(view.zone.rfc3339(note.period.to));
  }
  if (note.reach == Note::Reach::counted) {
    write_note_figures(json, note.sum());
  }
  json.key("tenants").begin_array();
  for (const Note::Part& part : note.parts) {
    json.begin_object().key("role").text_or_null(part.role.text()).key("user").text_or_null(part.user.text());
    write_note_figures(json, part);
    json.end_object();
  }
  json.end_array().end_object();
}

}  // namespace

std::string captured(const View& view, Format format, const std::function<void(const View&)>& show) {
  std::string text;
  View inner = view;
  inner.format = format;
  inner.write = [&](std::string_view more) { text += more; };
  inner.aside = [](std::string_view /*note*/) {};
  show(inner);
  return text;
}

// Blue and yellow stay apart for readers who confuse red and green.
std::string toned(const View& view, std::string_view text, Tone tone) {
  const std::array<fmt::text_style, 5> styles{{{},
                                               fmt::emphasis::bold,
                                               fg(fmt::terminal_color::bright_blue),
                                               fg(fmt::terminal_color::yellow),
                                               fmt::emphasis::faint}};
  return view.has_colour && !text.empty() ? fmt::format(styles.at(static_cast<std::size_t>(tone)), "{}", text)
                                          : std::string(text);
}

// As fmt reckons it when it pads.
std::size_t width_of(std::string_view text) {
  const std::size_t padded = 2 * text.size() + 1;
  return padded + text.size() - fmt::formatted_size("{:<{}}", text, padded);
}

std::string period_text(const View& view, const Period& period) {
  return fmt::format("from {} to {} ({})", view.zone.local(period.from), view.zone.local(period.to), view.zone.name());
}

std::vector<RoleId> distinct_roles(const std::vector<RoleId>& roles) {
  std::vector<RoleId> kept;
  for (const RoleId& role : roles) {
    if (std::ranges::count(kept, role) == 0 && std::ranges::none_of(roles, [&](const RoleId& path) {
          return path.text().ends_with(fmt::format("/{}", role.text()));
        })) {
      kept.push_back(role);
    }
  }
  return kept;
}

std::string roles_text(const View& view, const std::vector<RoleId>& roles) {
  std::vector<std::string> names;
  std::ranges::transform(distinct_roles(roles), std::back_inserter(names),
                         [](const RoleId& role) { return quote(role); });
  return names.empty()
             ? ""
             : fmt::format(" of {}{} {}", view.words.role, names.size() == 1 ? "" : "s", fmt::join(names, ", "));
}

JsonResult::JsonResult(const View& view, const LedgerHead& ledger, const Notes& notes) : view_(view) {
  json_.begin_object();
  key("ledger").begin_object().key("size").number(ledger.size).key("root").text(to_hex(ledger.root)).end_object();
  key("history").text(view.history);
  const Notes ordered = with_leading_first(notes).first;
  key("notes").begin_array();
  std::ranges::for_each(ordered, [&](const Note& note) { item().text(to_text(note)); });
  json_.end_array();
  key("note_details").begin_array();
  std::ranges::for_each(ordered, [&](const Note& note) { write_note_details(item(), view, note); });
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

std::pair<Notes, std::size_t> with_leading_first(Notes notes, std::size_t caveats) {
  caveats -= static_cast<std::size_t>(std::ranges::count_if(std::span(notes).first(caveats), is_leading));
  Notes leading;
  std::ranges::for_each(notes, [&](const Note& note) { is_leading(note) ? add_note(leading, note) : void(); });
  std::erase_if(notes, is_leading);
  notes.insert(notes.begin(), leading.begin(), leading.end());
  return {std::move(notes), caveats + leading.size()};
}

void write_leading_notes(const View& view, const Notes& notes) {
  const auto [ordered, leading] = with_leading_first(notes);
  for (const Note& note : std::span(ordered).first(leading)) {
    view.write(paragraph(view, to_text(note)) + "\n");
  }
}

void write_notes(const View& view, std::span<const Note> notes) {
  for (const Note& note : notes) {
    view.write(is_leading(note) ? "" : paragraph(view, to_text(note)) + "\n");
  }
}

void write_caveats(const View& view, const Notes& notes, std::size_t caveats) {
  write_leading_notes(view, notes);
  write_notes(view, std::span(notes).first(caveats));
}

void write_footer(const View& view, const LedgerHead& ledger, const Notes& notes, std::size_t caveats) {
  const auto [ordered, said] = with_leading_first(notes, caveats);
  if (view.format == Format::csv) {
    std::ranges::for_each(texts_of(ordered), view.aside);
    return;
  }
  std::string text = "\n";
  for (const Note& note : std::span(ordered).subspan(said)) {
    text += paragraph(view, to_text(note), "- ");
  }
  view.write(text + paragraph(view, fmt::format("Ledger size {}, root {}", ledger.size, to_hex(ledger.root))));
}

std::string paragraph(const View& view, std::string_view text, std::string_view lead) {
  constexpr std::size_t widest = 110;
  const std::size_t width = view.width == 0 ? widest : std::min(view.width, widest);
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
      const bool fits = column + 1 + width_of(word) <= width;
      wrapped += fits ? " " : "\n" + std::string(lead.size(), ' ');
      column = fits ? column + 1 : lead.size();
    }
    wrapped += word;
    column += width_of(word);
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
