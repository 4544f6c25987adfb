#include "daemon/render/html/page.h"

#include <absl/strings/escaping.h>
#include <absl/strings/str_replace.h>
#include <fmt/format.h>

#include <zlib.h>
#include <algorithm>
#include <kainjow/mustache.hpp>
#include "daemon/render/formats/links.h"
#include "daemon/render/formats/words.h"

namespace fairledger::render::html {
namespace {

std::string deflated_base64(std::string_view text) {
  uLongf size = compressBound(text.size());
  std::string packed(size, '\0');
  expect(compress(reinterpret_cast<Bytef*>(packed.data()), &size, reinterpret_cast<const Bytef*>(text.data()),
                  text.size()) == Z_OK,
         "zlib has the room that it asked for");
  return absl::Base64Escape(packed.substr(0, size));
}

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

std::string without_advice_on_flags(std::string_view text) {
  std::string kept;
  std::size_t clause = 0;  // where it begins, with the mark before it
  bool is_quoted = false;
  bool has_flag = false;
  for (std::size_t i = 0; i <= text.size(); ++i) {
    const std::string_view rest = text.substr(i);
    if (rest.empty() || (!is_quoted && (rest.starts_with(". ") || rest.starts_with("; ") || rest == "."))) {
      kept += has_flag ? "" : text.substr(clause, i - clause);
      clause = i;
      has_flag = false;
    }
    has_flag = has_flag || (!is_quoted && rest.starts_with(" --"));
    is_quoted ^= rest.starts_with('"');
    i += is_quoted && rest.starts_with('\\') && rest.size() > 1 ? 1U : 0U;
  }
  if (kept.size() <= 1) {  // it has nothing else to say
    return absl::StrReplaceAll(std::string(text), {{" --", " "}});
  }
  return kept.starts_with('.') || kept.starts_with(';') ? capitalised(trim(std::string_view(kept).substr(1))) : kept;
}

std::string packed_csv(const View& view, const std::function<void(const View&)>& write) {
  return deflated_base64(captured(view, Format::csv, write));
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
  std::vector<std::string> texts = texts_of(ordered);
  std::ranges::transform(texts, texts.begin(), without_advice_on_flags);
  const std::span notes(texts);
  const LedgerHead ledger = page.ledger.value_or(LedgerHead());
  Fields fields = page.fields;
  fields.insert(fields.end(), {{"role", std::string(view.words.role)},
                               {"job", std::string(view.words.job)},
                               {"run", std::string(view.words.run)},
                               {"basis", entitlement_text(view)}});
  return filled("frame", {{"title", page.title},
                          {"subtitle", prose_markup(page.subtitle)},
                          {"policy", content_policy()},
                          {"style", asset("style", "css")},
                          {"history", view.history},
                          {"has_console", !view.links.root.empty() && !view.is_console},
                          {"console", console_link(view)},
                          {"is_simulated", view.history == "simulated"},
                          {"caveats", prose_list(notes.first(caveats))},
                          {"body", filled(page.name, fields)},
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

std::string error_page(std::string_view title, std::string_view cause, const Links& links) {
  return page_text({.links = links},
                   {.name = "error", .title = std::string(title), .fields = {{"cause", prose_markup(cause)}}});
}

std::string sign_in_page(std::string_view message, std::string_view root, std::string_view next) {
  return page_text({}, {.name = "sign_in",
                        .title = "Sign in",
                        .subtitle = "to the console, with a reader's or an operator's token",
                        .fields = {{"has_message", !message.empty()},
                                   {"message", std::string(message)},
                                   {"console", std::string(root)},
                                   {"next", std::string(next)}}});
}

void show_nothing(const View& view, const LedgerHead& ledger, std::string_view title, std::string_view cause) {
  view.write(page_text(view, {.name = "nothing",
                              .title = std::string(title),
                              .ledger = ledger,
                              .fields = {{"cause", without_advice_on_flags(cause)}}}));
}

}  // namespace fairledger::render::html
