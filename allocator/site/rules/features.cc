#include "allocator/site/rules/features.h"

#include "allocator/text.h"

namespace fairledger::site {
namespace {

class FeatureReader {
 public:
  FeatureReader(const Words& of_node, std::string_view text) : of_node_(of_node), rest_(text) {}

  // Nothing if the text is no expression.
  std::optional<bool> read() {
    is_valid_ = rest_.size() <= max_name_bytes;
    const bool is_met = is_valid_ && read_list(/*takes_any=*/false);
    return is_valid_ && rest_.empty() ? std::optional(is_met) : std::nullopt;
  }

 private:
  bool take(char sign) {
    const bool is_next = rest_.starts_with(sign);
    rest_.remove_prefix(is_next ? 1 : 0);
    return is_next;
  }

  std::string_view take_word() {
    const auto* const end = std::ranges::find_if(rest_, [](unsigned char letter) {
      return std::isalnum(letter) == 0 &&
             std::string_view("_.-=:+/@").find(static_cast<char>(letter)) == std::string_view::npos;
    });
    const std::string_view word(rest_.begin(), end);
    rest_.remove_prefix(word.size());
    is_valid_ &= !word.empty();
    return word;
  }

  bool read_term() {
    bool is_met = false;
    if (const bool is_square = take('['); is_square || take('(')) {
      is_met = read_list(is_square);
      is_valid_ &= take(is_square ? ']' : ')');
    } else {
      is_met = of_node_.contains(lowercase(take_word()));
    }
    if (take('*')) {
      take_word();
    }
    return is_met;
  }

  bool read_list(bool takes_any) {
    bool is_met = read_term();
    while (is_valid_ && rest_.find_first_of("|&,") == 0) {
      const bool is_or = rest_.front() == '|';
      rest_.remove_prefix(1);
      const bool next = read_term();
      is_met = is_or || takes_any ? is_met || next : is_met && next;
    }
    return is_met;
  }

  const Words& of_node_;
  std::string_view rest_;
  bool is_valid_ = true;
};

}  // namespace

bool is_feature_expression(std::string_view text) { return FeatureReader({}, text).read().has_value(); }

bool has_features(const Words& of_node, std::string_view expression) {
  return FeatureReader(of_node, expression).read().value_or(false);
}

}  // namespace fairledger::site
