#include "allocator/name.h"

#include <algorithm>

namespace fairledger {

Name::Name(std::string_view text) {
  if (text.size() >= sizeof words_) {
    store_long(text);
    return;
  }
  std::ranges::copy(text, reinterpret_cast<char*>(words_.data()));
  words_[1] |= std::uint64_t{text.size()} << size_shift;
}

void Name::store_long(std::string_view text) {
  char* copy = new char[text.size()];
  std::ranges::copy(text, copy);
  words_ = {std::bit_cast<std::uint64_t>(copy), text.size() | long_mark};
}

void Name::copy_long() { store_long(text()); }

std::strong_ordering Name::compare_texts(const Name& a, const Name& b) { return a.text() <=> b.text(); }

void check_name(std::string_view what, std::string_view text) {
  if (text.empty()) {
    refuse("{} is empty", what);
  }
  if (text.size() > max_name_bytes) {
    refuse("{} {} is longer than {} bytes", what, quote(text), max_name_bytes);
  }
  if (std::ranges::any_of(text, [](unsigned char byte) { return byte < ' ' || byte == '\x7f'; })) {
    refuse("{} {} has a control character", what, quote(text));
  }
}

}  // namespace fairledger
