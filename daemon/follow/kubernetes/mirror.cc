#include "daemon/follow/kubernetes/mirror.h"

#include <spdlog/spdlog.h>

#include "allocator/decimal.h"
#include "daemon/follow/retry.h"

namespace fairledger::kubernetes {
namespace {

using namespace std::chrono_literals;

constexpr int page_size = 500;

// One that is not of the core may be missing, or be served in an older version.
struct Group {
  std::string_view name;
  std::array<std::string_view, 3> versions;
};
constexpr Group devices{"resource.k8s.io", {"v1", "v1beta2", "v1beta1"}};
constexpr Group kueue{"kueue.x-k8s.io", {"v1beta2", "v1beta1", "v1alpha1"}};

struct Endpoint {
  std::string_view name;
  std::string_view without_it;  // if we have no right to it
  const Group* group = nullptr;
};

const Endpoint& endpoint_of(Collection collection) {
  static constexpr std::array<Endpoint, 14> endpoints{{
      {"namespaces"},
      {"resourceslices", "devices for claims are missing from the cluster's capacity", &devices},
      {"nodes"},
      {"resourcequotas"},
      {"resourceclaims", "the devices that pods claim are not counted", &devices},
      {"persistentvolumes", "pods with volume claims wait"},
      {"persistentvolumeclaims", "pods with volume claims wait"},
      {"cohorts", "", &kueue},
      {"resourceflavors", "", &kueue},
      {"workloadpriorityclasses", "", &kueue},
      {"clusterqueues", "", &kueue},
      {"localqueues", "", &kueue},
      {"workloads", "if Kueue is installed, time in its queues is not recorded", &kueue},
      {"pods"},
  }};
  return endpoints.at(static_cast<std::size_t>(collection));
}

std::string_view name_of(Collection collection) { return endpoint_of(collection).name; }

// As it is after etcd was restored from a backup. A watch would then stay silent until the cluster caught up.
bool is_ahead(const std::string& version, const std::string& servers) {
  const std::optional<Int128> ours = parse_decimal(version, 0);
  const std::optional<Int128> theirs = parse_decimal(servers, 0);
  return ours && theirs && *ours > *theirs;
}

void check_same_cluster(const std::string& identity, const std::string& recorded) {
  if (!recorded.empty() && identity != recorded) {
    throw follow::Fatal(fmt::format(
        "this server is of another cluster than the ledger: its kube-system has uid {}, and the ledger is of {}. Name "
        "the right context, or a new ledger",
        quote(identity), quote(recorded)));
  }
}

}  // namespace

Mirror::Mirror(Api& api, const Options& options, const std::vector<Collection>& collections, Listener& listener,
               service::Metrics& metrics)
    : api_(api), renew_every_(options.renew_every), listener_(listener), metrics_(metrics), objects_(Payers()) {
  for (const Collection collection : collections) {
    streams_.emplace_back().collection = collection;
  }
  metrics_.set_kubernetes_connected(false);
}

void Mirror::connect() {
  Exchange exchange(api_, {fmt::format("/api/v1/namespaces?fieldSelector=metadata.name%3D{}", system_namespace)});
  api_.finish(exchange);
  exchange.throw_if_failed();
  std::string identity;
  std::string version;
  JsonSplitter().feed(exchange.take_body(), [&](Part part, std::string_view json) {
    const Message message = objects_.read(part, json);
    version = message.version;
    if (const auto* const space = std::get_if<Namespace>(&message.object);
        space != nullptr && space->name.text() == system_namespace) {
      identity = space->uid;
    }
  });
  if (identity.empty()) {
    throw Error(Error::Kind::environment, "the server has no namespace kube-system");
  }
  check_same_cluster(identity, identity_);
  for (Stream& stream : streams_) {
    if (!stream.exchange && !stream.is_watched && is_ahead(stream.version, version)) {
      stream.version.clear();
    }
  }
  identity_ = identity;
}

void Mirror::disconnect() {
  for (Stream& stream : streams_) {
    stream.exchange.reset();
    stream.is_watched = false;
    stream.next_page.clear();
  }
  metrics_.set_kubernetes_connected(false);
}

bool Mirror::is_current() const {
  return std::ranges::all_of(streams_, [](const Stream& stream) { return stream.is_watched || stream.absent_until; });
}

void Mirror::step() {
  const bool was_current = is_current();
  bool is_listing = false;
  for (Stream& stream : streams_) {
    if (stream.exchange) {
      read(stream);
    }
    if (stream.exchange && (stream.exchange->is_done() || stream.has_expired)) {
      finish(stream);
    }
    if (!stream.exchange && (!stream.version.empty() || (!is_listing && clock_.now() >= stream.absent_until))) {
      open(stream);
    }
    is_listing |= stream.version.empty() && !stream.absent_until;
  }
  if (is_current() != was_current) {
    metrics_.set_kubernetes_connected(!was_current);
  }
}

void Mirror::open(Stream& stream) {
  const Group* const group = endpoint_of(stream.collection).group;
  const std::string path = group != nullptr
                               ? fmt::format("/apis/{}/{}/{}", group->name, group->versions.at(stream.api_version),
                                             name_of(stream.collection))
                               : fmt::format("/api/v1/{}", name_of(stream.collection));
  stream.splitter = {};
  stream.opened_at = clock_.now();
  stream.idle_at = stream.seen_until;
  if (!stream.version.empty()) {
    const auto length = std::chrono::ceil<std::chrono::seconds>(renew_every_);
    stream.exchange.emplace(
        api_, Call{.path = fmt::format("{}?watch=1&allowWatchBookmarks=true&timeoutSeconds={}&resourceVersion={}", path,
                                       length.count(), url_escaped(stream.version)),
                   .timeout = length + std::clamp<Duration>(length, 3s, 15s)});
    return;
  }
  if (stream.next_page.empty()) {
    stream.listed_at = stream.opened_at;
    listener_.begin_list(stream.collection);
  }
  stream.exchange.emplace(
      api_, Call{.path = fmt::format("{}?limit={}{}{}", path, page_size,
                                     stream.next_page.empty() ? "" : "&continue=", url_escaped(stream.next_page)),
                 .timeout = 90s});
}

void Mirror::read(Stream& stream) {
  if (stream.exchange->status() != status::ok) {
    return;
  }
  stream.is_watched = !stream.version.empty();
  if (stream.is_watched) {
    stream.absent_until.reset();
  }
  const std::string bytes = stream.exchange->take_body();
  // A server that will refuse to resume says so at once.
  if (bytes.empty() && !stream.exchange->is_done() && clock_.now() - stream.opened_at > 500ms) {
    stream.idle_at = clock_.now();
  }
  std::size_t objects = 0;
  stream.splitter.feed(bytes, [&](Part part, std::string_view json) {
    objects += part == Part::list_end ? 0 : 1;
    take(stream, part, json);
  });
  if (objects > 0) {
    metrics_.count_kubernetes_objects(objects);
  }
}

void Mirror::take(Stream& stream, Part part, std::string_view json) {
  Message message;
  try {
    message = objects_.read(part, json);
  } catch (const Error& error) {
    if (part == Part::list_end) {
      throw;
    }
    // It would come again after each break, so one tenant's pod could stop all recording.
    spdlog::warn("Kubernetes: passing over an object: {}", error.what());
    listener_.skip();
    return;
  }
  if (const auto* const failure = std::get_if<Failure>(&message.object)) {
    stream.has_expired = failure->code == status::gone;
    if (!stream.has_expired) {
      throw Error(Error::Kind::environment,
                  fmt::format("the server has ended a watch ({}): {}", failure->code, quote(failure->message)));
    }
  } else if (const auto* const end = std::get_if<ListEnd>(&message.object)) {
    stream.next_page = end->next_page;
    stream.listed_version = message.version;
  } else if (part == Part::item) {
    listener_.take(message, {clock_.now(), stream.seen_until, /*is_listed=*/true});
  } else if (stream.is_watched) {
    take_change(stream, message);
  }
}

void Mirror::take_change(Stream& stream, Message& message) {
  const Moment moment{clock_.now(), stream.seen_until, /*is_listed=*/false, message.change == Message::Change::deleted};
  if (const auto* const pod = std::get_if<Pod>(&message.object)) {
    stream.idle_at = stream.seen_until = std::max(stream.seen_until, moment.date(pod->latest));
  } else if (const auto* const workload = std::get_if<Workload>(&message.object)) {
    stream.idle_at = stream.seen_until = std::max(stream.seen_until, moment.date(workload->latest));
  }
  if (!message.version.empty()) {
    stream.version = message.version;
  }
  listener_.take(message, moment);
}

// A cluster may have no claims or no Kueue, and an older manifest gives no right to them.
bool Mirror::does_without(Stream& stream) {
  const long code = stream.exchange->status();
  const Endpoint& endpoint = endpoint_of(stream.collection);
  if ((endpoint.without_it.empty() && endpoint.group == nullptr) ||
      (code != status::forbidden && code != status::not_found)) {
    return false;
  }
  if (code == status::forbidden && !stream.absent_until && !endpoint.without_it.empty()) {
    spdlog::warn("Kubernetes: no right to list and watch {}, so {}. Apply this release's manifest", endpoint.name,
                 endpoint.without_it);
  }
  if (code == status::not_found) {
    stream.api_version = (stream.api_version + 1) % devices.versions.size();
  }
  if (code == status::forbidden || stream.api_version == 0) {
    stream.absent_until = clock_.now() + std::min<Duration>(renew_every_, 15s);
  }
  stream.version.clear();
  stream.next_page.clear();
  stream.is_watched = false;
  stream.exchange.reset();
  return true;
}

void Mirror::finish(Stream& stream) {
  if (does_without(stream)) {
    return;
  }
  const Exchange& exchange = *stream.exchange;
  if (std::exchange(stream.has_expired, false) || exchange.status() == status::gone) {
    spdlog::info("Kubernetes: the server no longer has the changes of {} since our last; listing them again",
                 name_of(stream.collection));
    stream.version.clear();
    stream.next_page.clear();
    stream.is_watched = false;
    stream.exchange.reset();
    return;
  }
  // A server that hangs up has sent all that it had. One that falls silent may have been gone for long.
  if (!exchange.has_timed_out() && exchange.status() == status::ok) {
    for (Stream& each : streams_) {
      const bool ends = &each == &stream || !exchange.has_succeeded() || clock_.now() - stream.opened_at < renew_every_;
      each.seen_until = each.is_watched && ends ? std::max(each.seen_until, each.idle_at) : each.seen_until;
    }
  }
  within(fmt::format("cannot {} {}", stream.version.empty() ? "list" : "watch", name_of(stream.collection)),
         [&] { exchange.throw_if_failed(); });
  stream.exchange.reset();
  if (!stream.version.empty()) {
    if (clock_.now() - stream.opened_at < 500ms) {
      throw Error(Error::Kind::environment, "the server has ended a watch at once");
    }
    if (stream.collection == Collection::pods) {
      connect();  // another server may have taken the address
    }
  } else if (stream.splitter.is_in_document() || stream.listed_version.empty()) {
    throw Error(Error::Kind::environment, "the server's list is cut short, or has no version");
  } else if (stream.next_page.empty()) {
    listener_.end_list(stream.collection, {stream.seen_until, stream.listed_at});
    stream.version = std::exchange(stream.listed_version, {});
    stream.seen_until = stream.listed_at;
  }
}

}  // namespace fairledger::kubernetes
