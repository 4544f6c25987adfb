#include "daemon/http/parameters.h"

#include <fmt/format.h>

#include <boost/url/encode.hpp>
#include <boost/url/grammar/lut_chars.hpp>
#include <boost/url/params_encoded_view.hpp>
#include <boost/url/parse_query.hpp>
#include <boost/url/rfc/pchars.hpp>
#include <nlohmann/json.hpp>

#include "allocator/error.h"
#include "allocator/text.h"
#include "daemon/render/formats/links.h"

namespace fairledger::http {
namespace {

bool is_among(std::string_view name, std::string_view names) {
  return std::ranges::count(split(names, " "), name) != 0;
}

}  // namespace

Parameters::Parameters(std::string_view target) {
  if (const std::size_t mark = target.find('?'); mark != std::string_view::npos) {
    add_query(target.substr(mark + 1));
  }
}

void Parameters::add(std::string name, std::string value) {
  if (value.find('\0') != std::string::npos) {
    refuse("the parameter {} has a NUL byte", quote(name));
  }
  std::ranges::replace(name, '_', '-');
  if (name == "account" || name == "namespace") {
    name = "role";
  }
  if (!name.empty()) {
    all_.emplace_back(std::move(name), std::move(value));
  }
}

void Parameters::add_query(std::string_view query) {
  const std::string ended(query);  // Boost 1.81 reads up to a NUL, wherever the view ends
  const auto parsed = boost::urls::parse_query(ended);
  if (!parsed || ended.find('\0') != std::string::npos) {
    refuse("the parameters are not percent-encoded; write %25 for a percent sign");
  }
  const boost::urls::encoding_opts as_in_forms(/*space_as_plus_=*/true);
  for (const auto& parameter : *parsed) {
    add(parameter.key.decode(as_in_forms), parameter.value.decode(as_in_forms));
  }
}

void Parameters::add_body(std::string_view body) {
  if (!trim(body).starts_with('{')) {
    add_query(trim(body));
    return;
  }
  const auto is_flat = [](int depth, auto /*event*/, const nlohmann::json& /*value*/) {
    return depth <= 2 ? true : (refuse("a parameter is text, a number, true or false, or a list of those"), false);
  };
  const nlohmann::json object = nlohmann::json::parse(body, is_flat, /*allow_exceptions=*/false);
  if (!object.is_object()) {
    refuse("the body is not one JSON object");
  }
  for (const auto& [name, values] : object.items()) {
    for (const nlohmann::json& value : values.is_object() ? nlohmann::json::array({values}) : values) {
      add(name, value.is_string() ? value.get<std::string>() : value.dump());
    }
  }
}

std::string Parameters::get(std::string_view name, std::string_view otherwise) const {
  const auto found = std::find_if(all_.rbegin(), all_.rend(), [&](const auto& each) { return each.first == name; });
  return found == all_.rend() || found->second.empty() ? std::string(otherwise) : found->second;
}

void Parameters::erase(std::string_view name) {
  std::erase_if(all_, [&](const auto& each) { return each.first == name; });
}

void Parameters::allow_only(std::string_view names) const {
  for (const auto& [name, value] : all_) {
    if (!is_among(name, names)) {
      refuse("unknown parameter {}; this route takes {}", quote(name),
             names.empty() ? "none" : fmt::to_string(fmt::join(split(names, " "), ", ")));
    }
  }
}

std::vector<std::string> Parameters::as_flags(std::string_view switches) const {
  std::vector<std::string> flags;
  for (const auto& [name, value] : all_) {
    if (!value.empty() || is_among(name, switches)) {
      flags.push_back(fmt::format("--{}={}", name, value.empty() ? "true" : value));
    }
  }
  return flags;
}

std::string choices_in(const Parameters& parameters) {
  const std::string back = parameters.get("back");
  const Parameters chosen = back.empty() ? parameters : Parameters("?" + back);
  render::LinkParameters choices;
  std::ranges::for_each(split(console_choices, " "),
                        [&](std::string_view name) { choices.emplace_back(name, chosen.get(name)); });
  return render::query_text(choices);
}

std::string percent_encoded(std::string_view text) {
  return boost::urls::encode(text, boost::urls::pchars + boost::urls::grammar::lut_chars(" /"));
}

}  // namespace fairledger::http
