#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

namespace fairledger {
class Input;
}

// Cuts JSON and YAML into single objects, so that a list of any length is read in little memory.
namespace fairledger::kubernetes {

// etcd holds objects of up to 1.5 MiB, and indenting makes them larger.
constexpr std::size_t max_object_bytes = std::size_t{16} << 20U;

enum class Part : std::uint8_t {
  document,
  item,
  list_end,  // the list without its items, after the last of them
};
using PartSink = std::function<void(Part, std::string_view json)>;

// For JSON values that follow one another. An array, or an object with "items", is a list. simdjson needs a
// whole list in memory, and a parser of events would have to write each item out again.
class JsonSplitter {
 public:
  void feed(std::string_view bytes, const PartSink& sink);

  bool is_in_document() const { return depth_ > 0; }
  bool is_in_list() const { return is_list_; }
  // On which the part in hand began.
  std::uint64_t line() const { return first_line_; }

 private:
  std::size_t skip_string(std::string_view bytes, std::size_t from);
  void keep(std::string_view bytes);
  void open(char bracket, std::string_view before);
  void close(std::string_view through, const PartSink& sink);

  std::string document_;
  std::string item_;
  int depth_ = 0;
  int items_depth_ = 0;  // while within a list's array
  bool is_list_ = false;
  bool is_in_string_ = false;
  bool is_escaped_ = false;
  std::uint64_t line_ = 1;
  std::uint64_t first_line_ = 1;
};

// Every scalar becomes a JSON string.
void split_yaml(Input& input, const PartSink& sink);

}  // namespace fairledger::kubernetes
