// Files of Kubernetes's objects: lists, and watches with or without events.
#include "allocator/text.h"
#include "ledger/import/input/readers.h"
#include "ledger/import/kubernetes/captures.h"
#include "ledger/import/kubernetes/object_reader.h"

namespace fairledger::kubernetes {
namespace {

// Also after a line of other text, which the splitter then names.
bool is_json(std::string_view start) {
  return start.starts_with('{') || start.starts_with('[') || start.find("\n{") != std::string_view::npos;
}

std::optional<std::string_view> unused_kind_of(const Message& message) {
  if (const auto* const other = std::get_if<OtherObject>(&message.object)) {
    return message.change == Message::Change::bookmark ? std::nullopt : std::optional<std::string_view>(other->kind);
  }
  if (std::holds_alternative<Volume>(message.object)) {
    return "PersistentVolume";
  }
  return std::holds_alternative<VolumeClaim>(message.object) ? std::optional("PersistentVolumeClaim") : std::nullopt;
}

class FileReader {
 public:
  FileReader(Reading& reading, Captures& captures)
      : reading_(reading), captures_(captures), objects_(captures.payers, reading.options.is_for_queues) {}

  void read() {
    const PartSink sink = [this](Part part, std::string_view json) { take(part, json); };
    if (is_json(trim(reading_.input.peek()))) {
      read_json(sink);
    } else {
      split_yaml(reading_.input, sink);
    }
    finish_capture();
    if (!has_taken_any_ && !other_kind_.empty() && !reading_.options.is_for_queues) {
      refuse(
          "{}: it has no pods, nodes, namespaces, quotas, resource claims, slices or objects of Kueue's, but objects "
          "of kind {}",
          reading_.input.path(), other_kind_);
    }
  }

 private:
  void read_json(const PartSink& sink) {
    JsonSplitter splitter;
    const auto place = [&] { return fmt::format("{}:{}", reading_.input.path(), splitter.line()); };
    for (std::string_view bytes; !(bytes = reading_.input.next_chunk()).empty();) {
      try {
        splitter.feed(bytes, sink);
      } catch (const Error& error) {
        throw error.at(place());
      }
    }
    if (splitter.is_in_document() && (splitter.is_in_list() || !capture_.is_watch)) {
      refuse("{}: the file is cut short in the middle of what begins here", place());
    }
    if (splitter.is_in_document()) {
      reading_.findings.note(
          general_note("incomplete_source", "A watch ends in the middle of an event, which was left out."));
    }
  }

  void take(Part part, std::string_view json) {
    Message message;
    try {
      message = objects_.read(part, json);
    } catch (const Error& error) {
      if (!reading_.options.skip_bad_rows || part == Part::list_end) {
        throw;
      }
      reading_.row([&]() -> std::optional<ObservedJob> { throw error; });
      return;
    }
    if (part != Part::document && !capture_.is_list) {
      finish_capture();
      capture_.is_list = true;
    }
    if (const auto* const end = std::get_if<ListEnd>(&message.object)) {
      finish_list(*end, message.version);
    } else if (const auto* const failure = std::get_if<Failure>(&message.object)) {
      take_failure(*failure);
    } else if (const std::optional<std::string_view> kind = unused_kind_of(message)) {
      other_kind_ = quote(*kind);
      reading_.count("passed_over",
                     "Objects that are no pods, nodes, namespaces, quotas, resource claims, slices or Kueue's, and "
                     "were passed over");
    } else {
      take_object(message);
    }
  }

  void take_object(const Message& message) {
    has_taken_any_ = true;
    if (const auto* const space = std::get_if<Namespace>(&message.object)) {
      captures_.namespaces[space->name] = *space;
      if (space->name.text() == system_namespace) {
        reading_.findings.cluster = space->uid;
      }
    } else if (const auto* const slice = std::get_if<DeviceSlice>(&message.object)) {
      captures_.slices.emplace_back(*slice, Moment{message.arrival, capture_.clock, capture_.is_list,
                                                   message.change == Message::Change::deleted});
    } else if (const auto* const claim = std::get_if<DeviceClaim>(&message.object)) {
      captures_.claims.push_back(*claim);
    } else if (const auto* const queue = std::get_if<QueueSettings>(&message.object);
               queue != nullptr && reading_.options.is_for_queues) {
      Site& site = reading_.findings.site;
      std::ranges::for_each(queue->entries, [&](const auto& entry) {
        site.kueue[entry.first] = message.change == Message::Change::deleted ? "null" : entry.second;
      });
      site.shows_fair_sharing = queue->shows_fair_sharing ? queue->shows_fair_sharing : site.shows_fair_sharing;
    }
    capture_.take(message);
  }

  // What follows a watch's error is another watch.
  void take_failure(const Failure& failure) {
    if (!capture_.is_watch) {
      refuse("this is the API server's error {}, and no list: {}", failure.code, quote(failure.message));
    }
    finish_capture();
  }

  void finish_list(const ListEnd& end, const std::string& version) {
    capture_.version = version;
    capture_.awaits_page = !end.next_page.empty();
    const auto is_other_page = [&](const Capture& other) {
      return other.is_list && !version.empty() && other.version == version &&
             (other.is_paged || capture_.awaits_page) && other.pods.empty() == capture_.pods.empty() &&
             other.nodes.empty() == capture_.nodes.empty() && other.workloads.empty() == capture_.workloads.empty();
    };
    capture_.is_paged = capture_.awaits_page;
    if (const auto other = std::ranges::find_if(captures_.all, is_other_page); other != captures_.all.end()) {
      other->add_page(std::exchange(capture_, {}));
    }
    finish_capture();
  }

  void finish_capture() {
    if (!capture_.empty()) {
      captures_.all.push_back(std::move(capture_));
    }
    capture_ = {};
  }

  Reading& reading_;
  Captures& captures_;
  ObjectReader objects_;
  Capture capture_;
  bool has_taken_any_ = false;
  std::string other_kind_;
};

}  // namespace
}  // namespace fairledger::kubernetes

namespace fairledger {

bool looks_like_kubernetes(std::string_view start) {
  const auto mentions = [&](std::string_view word) { return start.find(word) != std::string_view::npos; };
  if (kubernetes::is_json(start)) {
    const bool is_native = start.substr(0, start.find('\n')).find(R"("t":)") != std::string_view::npos;
    const bool is_configuration = mentions("config.kueue.x-k8s.io/");
    return !is_native && (is_configuration || mentions("\"metadata\"")) &&
           (mentions("\"apiVersion\"") || mentions("\"creationTimestamp\""));
  }
  const auto has_key = [&](const std::string& key) { return start.starts_with(key) || mentions("\n" + key); };
  return (has_key("apiVersion:") || has_key("items:") || has_key("object:")) &&
         (mentions("metadata:") || mentions("config.kueue.x-k8s.io/"));
}

void read_kubernetes(Reading& reading) {
  const ReadOptions& options = reading.options;
  std::shared_ptr<kubernetes::Captures>& captures = reading.findings.kubernetes;
  if (captures == nullptr) {
    captures = std::make_shared<kubernetes::Captures>(reading.findings.payer_rule.with(
        options.role_from,
        options.user_from == ReadOptions().user_from ? std::nullopt : std::optional(options.user_from)));
  }
  kubernetes::FileReader(reading, *captures).read();
}

}  // namespace fairledger
