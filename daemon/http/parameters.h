#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace fairledger::http {

// A request's parameters, in order. In a name, an underscore stands for a hyphen, and "account" or "namespace" for
// "role".
class Parameters {
 public:
  // From the query of a request's target.
  explicit Parameters(std::string_view target);
  // From a form, or from a JSON object whose values may be lists.
  void add_body(std::string_view body);

  // The last value of that name, or `otherwise`.
  std::string get(std::string_view name, std::string_view otherwise = "") const;
  void erase(std::string_view name);

  // Refuses any other name. `names` has spaces between them.
  void allow_only(std::string_view names) const;
  // As "--name=value". One of `switches` may have no value, and any other that is empty is left out.
  std::vector<std::string> as_flags(std::string_view switches) const;

 private:
  void add_query(std::string_view query);
  void add(std::string name, std::string value);

  std::vector<std::pair<std::string, std::string>> all_;
};

// What the console keeps in its address.
constexpr std::string_view console_choices = "from to tz month by set kind subject";
// Those of the request's `back`, or else of the request itself, as a query.
std::string choices_in(const Parameters& parameters);

// For a header's value.
std::string percent_encoded(std::string_view text);

}  // namespace fairledger::http
