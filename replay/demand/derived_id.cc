#include "replay/demand/demand.h"

#include <fmt/format.h>

#include "ledger/storage/merkle.h"

namespace fairledger {

Name derived_name(std::string_view base, std::string_view suffix) {
  fmt::basic_memory_buffer<char, 64> text;
  if (base.size() + suffix.size() <= max_name_bytes) {
    text.append(base);
  } else {
    std::size_t kept = max_name_bytes / 2;
    while ((static_cast<unsigned char>(base[kept]) & 0xC0U) == 0x80U) {  // not within a character
      --kept;
    }
    fmt::format_to(std::back_inserter(text), "{}~{}", base.substr(0, kept), to_hex(Sha256().of({base})));
  }
  text.append(suffix);
  return Name(std::string_view(text.data(), text.size()));
}

}  // namespace fairledger
