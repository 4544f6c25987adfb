#include "ledger/import/kubernetes/objects/yaml.h"

#include <yaml-cpp/yaml.h>

#include "allocator/text.h"
#include "ledger/import/input/input.h"
#include "ledger/import/input/nesting.h"
#include "ledger/import/kubernetes/objects/documents.h"
#include "ledger/text/json_writer.h"

namespace fairledger::kubernetes {
namespace {

// Aliases can make a short text stand for an endless one.
void write_yaml_node(const YAML::Node& node, JsonWriter& json, const std::string& written, int depth) {
  if (depth > max_nesting || written.size() > max_object_bytes) {
    refuse("the YAML is nested more than {} deep, or unfolds to more than {} bytes", max_nesting, max_object_bytes);
  }
  if (node.IsMap()) {
    json.begin_object();
    for (const auto& entry : node) {
      write_yaml_node(entry.second, json.key(entry.first.Scalar()), written, depth + 1);
    }
    json.end_object();
  } else if (node.IsSequence()) {
    json.begin_array();
    for (const YAML::Node& item : node) {
      write_yaml_node(item, json, written, depth + 1);
    }
    json.end_array();
  } else if (node.IsScalar()) {
    json.text(node.Scalar());
  } else {
    json.raw("null");
  }
}

// Cuts at the dashes below "items:", since the library takes fifty times a document's size to hold it.
class YamlSplitter {
 public:
  explicit YamlSplitter(const PartSink& sink) : sink_(sink) {}

  void take(std::string_view line) {
    const std::size_t indent = line.find_first_not_of(' ');
    const std::string_view text = trim(line);
    const bool is_dash = text == "-" || text.starts_with("- ");
    if (indent == 0 && (text == "---" || text == "..." || text.starts_with("--- #"))) {
      finish();
      return;
    }
    if (text.empty() || (text.starts_with('#') && (item_.empty() || indent <= dash_column_))) {
      return;
    }
    is_in_items_ = is_in_items_ && (indent > 0 || is_dash);
    if (is_in_items_ && is_dash && (item_.empty() || indent == dash_column_)) {
      finish_item();
      dash_column_ = indent;
      item_.append(line).append("\n")[indent] = ' ';
    } else if ((is_in_items_ ? item_ : document_).append(line).append("\n").size() > max_object_bytes) {
      refuse("an object is larger than {} bytes", max_object_bytes);
    }
    if (indent == 0 && text.starts_with("items:")) {
      is_list_ = true;
      is_in_items_ = text == "items:";
      if (!is_in_items_ && trim(text.substr(text.find(':') + 1)) != "[]") {
        refuse("write each of the items on lines of its own, as kubectl does");
      }
    }
  }

  void finish() {
    finish_item();
    if (!document_.empty()) {
      sink_(is_list_ ? Part::list_end : Part::document, yaml_to_json(std::exchange(document_, {})));
    }
    is_list_ = is_in_items_ = false;
  }

 private:
  void finish_item() {
    if (!item_.empty()) {
      sink_(Part::item, yaml_to_json(std::exchange(item_, {})));
    }
  }

  const PartSink& sink_;
  std::string document_;
  std::string item_;
  std::size_t dash_column_ = 0;
  bool is_list_ = false;
  bool is_in_items_ = false;
};

}  // namespace

std::string yaml_to_json(const std::string& yaml) {
  std::string text;
  JsonWriter json(text);
  try {
    write_yaml_node(YAML::Load(yaml), json, text, 0);
  } catch (const YAML::Exception& error) {
    refuse("this is not valid YAML: {}", error.msg.substr(0, error.msg.find(':')));  // the rest may quote a secret
  }
  return text;
}

void split_yaml(Input& input, const PartSink& sink) {
  YamlSplitter splitter(sink);
  const auto with_place = [&](const auto& work) {
    try {
      work();
    } catch (const Error& error) {
      throw error.at(input.place() + ": in the object that ends here");
    }
  };
  while (const std::optional<std::string_view> line = input.next_line()) {
    with_place([&] { splitter.take(*line); });
  }
  with_place([&] { splitter.finish(); });
}

}  // namespace fairledger::kubernetes
