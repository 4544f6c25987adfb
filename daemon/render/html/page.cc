#include "daemon/render/html/page.h"

#include <absl/strings/escaping.h>
#include <absl/strings/str_replace.h>
#include <fmt/format.h>

#include <algorithm>
#include <kainjow/mustache.hpp>

namespace fairledger::render::html {
namespace {

std::string hash_of(std::string_view source) {
  return fmt::format(" 'sha256-{}'", absl::Base64Escape(std::string(as_bytes(Sha256().of({source})))));
}

}  // namespace

std::string prose_markup(std::string_view text) {
  std::string markup;
  bool is_quoted = false;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const std::size_t length = is_quoted && text[i] == '\\' ? 2 : 1;
    const std::string escaped = kainjow::mustache::html_escape(std::string(text.substr(i, length)));
    is_quoted ^= text[i] == '"';
    markup += text[i] != '"' ? escaped : is_quoted ? escaped + "<bdi>" : "</bdi>" + escaped;
    i += length - 1;
  }
  return is_quoted ? markup + "</bdi>" : markup;
}

std::vector<Fields> prose_list(std::span<const std::string> texts) {
  std::vector<Fields> list;
  std::ranges::transform(texts, std::back_inserter(list), [](const std::string& text) {
    return Fields{{"text", prose_markup(text)}};
  });
  return list;
}

std::string markup_of(const View& view, const std::function<void(const View&)>& write) {
  return captured(view, Format::html, write);
}

std::string page_text(const View& view, const Page& page) {
  std::vector<Fields> scripts;
  for (const std::string_view name : page.json.empty()
                                         ? std::vector<std::string_view>{"tables", page.name}
                                         : std::vector<std::string_view>{"tables", "chart.min", "charts", page.name}) {
    if (std::string source = asset(name, "js"); !source.empty()) {
      scripts.push_back({{"source", std::move(source)}});
    }
  }
  const auto [ordered, caveats] = with_leading_first(page.notes, page.caveats);
  const std::vector<std::string> texts = texts_of(ordered);
  const std::span notes(texts);
  const LedgerHead ledger = page.ledger.value_or(LedgerHead());
  return filled("frame", {{"title", page.title},
                          {"subtitle", prose_markup(page.subtitle)},
                          {"policy", content_policy()},
                          {"style", asset("style", "css")},
                          {"history", view.history},
                          {"has_console", !view.console.empty()},
                          {"console", view.console},
                          {"is_simulated", view.history == "simulated"},
                          {"caveats", prose_list(notes.first(caveats))},
                          {"body", filled(page.name, page.fields)},
                          {"has_notes", notes.size() > caveats},
                          {"notes", prose_list(notes.subspan(caveats))},
                          {"has_ledger", page.ledger.has_value()},
                          {"size", std::to_string(ledger.size)},
                          {"root", to_hex(ledger.root)},
                          {"folder", shell_word(view.ledger.empty() ? "DIR" : view.ledger)},
                          {"has_json", !page.json.empty()},
                          {"json", absl::StrReplaceAll(page.json, {{"<", "\\u003c"}})},
                          {"scripts", std::move(scripts)}});
}

const std::string& content_policy() {
  static const std::string policy = [] {
    std::string scripts;
    for (const auto& [name, source] : assets()) {
      scripts += name.ends_with(".js") ? hash_of(source) : "";
    }
    return fmt::format(
        "default-src 'none'; script-src{}; style-src{}; img-src data:; connect-src 'self'; form-action 'self'; "
        "base-uri 'none'",
        scripts, hash_of(asset("style", "css")));
  }();
  return policy;
}

std::string error_page(std::string_view title, std::string_view cause, std::string_view console) {
  return page_text({.console = std::string(console)},
                   {.name = "error", .title = std::string(title), .fields = {{"cause", prose_markup(cause)}}});
}

std::string sign_in_page(std::string_view message, std::string_view console) {
  return page_text({}, {.name = "sign_in",
                        .title = "Sign in",
                        .subtitle = "to the console, with a reader's or an operator's token",
                        .fields = {{"has_message", !message.empty()},
                                   {"message", std::string(message)},
                                   {"console", std::string(console)}}});
}

void show_nothing(const View& view, const LedgerHead& ledger, std::string_view title, std::string_view cause) {
  view.write(page_text(
      view,
      {.name = "nothing", .title = std::string(title), .ledger = ledger, .fields = {{"cause", std::string(cause)}}}));
}

}  // namespace fairledger::render::html
