#include "ledger/import/input/nesting.h"

#include "allocator/error.h"

namespace fairledger {
namespace {

void check_depth(int depth) {
  if (depth > max_nesting) {
    refuse("it is nested more than {} deep", max_nesting);
  }
}

}  // namespace

void check_json_nesting(std::string_view text) {
  int depth = 0;
  bool is_in_string = false;
  for (std::size_t i = 0; i < text.size(); ++i) {
    is_in_string ^= text[i] == '"';
    if (is_in_string) {
      i += text[i] == '\\' ? 1U : 0U;
    } else if (text[i] == '{' || text[i] == '[') {
      check_depth(++depth);
    } else if ((text[i] == '}' || text[i] == ']') && depth > 0) {
      --depth;
    }
  }
}

// A key lies within one line. So may many numbers with a dot, which is why this is far more lenient than the policy.
void check_toml_nesting(std::string_view text) {
  int dots = 0;
  char before = '\n';
  for (const char c : text) {
    dots = c == '\n' ? 0 : dots + (c == '.' && before != '.' ? 1 : 0);
    check_depth(dots / max_nesting);
    before = c;
  }
}

}  // namespace fairledger
