#include "replay/demand/job_inference.h"

#include <fmt/format.h>
#include "allocator/site/rules/features.h"
#include "allocator/text.h"
#include "ledger/history/cluster_config.h"
#include "ledger/history/named_nodes.h"

namespace fairledger {
namespace {

// Of every kind, with `billing` and `nodes`.
Resources requested_by(const ObservedJob& job) {
  return job.details.requested.empty() ? job.all_resources() : job.details.requested;
}

// "37" for "37_4". Empty for a job of no array.
JobId array_of(const ObservedJob& job) {
  const JobId shown = job.shown_id();
  const std::size_t mark = shown.text().find('_');
  return mark == std::string_view::npos ? JobId() : JobId(shown.text().substr(0, mark));
}

bool is_list(std::string_view partitions) { return partitions.find(',') != std::string_view::npos; }

bool has_other_node_count(const ObservedJob& job) {
  const Amount asked = job.details.requested[nodes_kind()];
  return job.start && !asked.is_zero() && job.details.other[nodes_kind()] > asked;
}

// The job as if it had been given just what it asked for. Memory that did not grow with the cpus stays as given.
ObservedJob as_asked(ObservedJob job, bool has_memory_per_cpu) {
  for (const auto& [kind, amount] : Resources(job.resources)) {
    const Amount asked = job.details.requested[kind];
    if (kind == Kind::cpus() || kind == Kind::gpus() || is_gpu_type(kind) ||
        (kind == Kind::mem() && has_memory_per_cpu)) {
      job.resources.set(kind, std::min(asked, amount));
    }
  }
  return job;
}

}  // namespace

JobInference::JobInference(const ObservedHistory& history, const Period& period,
                           const std::vector<TimedEvent>& config_changes)
    : rules_(Policy::from(ClusterConfig::before(config_changes, period.to).policy()).slurm) {
  if (rules_ == nullptr) {
    return;
  }
  constexpr std::array<std::string_view, inferred_count> words{
      "taken to be exclusive, since they or all of that user's others were given whole nodes for less",
      "taken to name several partitions, since like jobs of that user, submitted together, ran in those",
      "taken to fit on any number of nodes, since like jobs of that user got more nodes than they asked for",
      "taken to be nice, since their recorded priority is far below ours",
      "taken to be in an array with a limit, at the most of its jobs that ran at once",
      "whose constraint is passed over, since the nodes that they ran on do not have those features now"};
  std::ranges::transform(words, notes_.begin(), [](std::string_view each) {
    return counted_note("inferred_options", fmt::format("Jobs {}: {{count}}.", each));
  });
  for (const TimedEvent& timed : config_changes) {
    if (const auto* const added = std::get_if<AgentAdded>(&timed.event)) {
      nodes_[added->agent] = added->resources;
    } else if (const auto* const updated = std::get_if<AgentUpdated>(&timed.event);
               updated != nullptr && updated->resources) {
      nodes_[updated->agent] = max(nodes_[updated->agent], *updated->resources);  // less is a reservation of cores
    }
  }
  Niceness& niceness = niceness_.emplace(*rules_, nodes_, period.from);
  history.for_each_job({.to = period.to}, [&](const ObservedJob& job) {
    const bool is_of_period = job.end.value_or(never) >= period.from;
    niceness.see(job, requested_by(job), is_of_period);
    if (is_of_period) {
      see(job);
    }
  });
  niceness.conclude();
  conclude();
}

void JobInference::see(const ObservedJob& job) {
  const JobDetails& details = job.details;
  const StatedOptions stated = StatedOptions::parse(details.options.text());
  if (rules_->partitions.size() > 1) {
    OfKind& kind = kinds_[{job.user, requested_by(job), details.features}];
    if (const std::string_view list = is_list(details.partition.text()) ? details.partition.text() : stated.partitions;
        is_list(list)) {
      std::ranges::for_each(split(list, ","), [&](std::string_view name) { kind.partitions.emplace(name); });
    } else if (job.start && list.empty()) {
      kind.submissions.push_back(
          {job.submit, job.time_limit.value_or(Duration()), &*kind.seen.insert(details.partition).first});
    }
  }
  if (has_other_node_count(job)) {
    spread_freely_.insert({job.user, details.features, details.partition});
  }
  if (job.start) {
    always_exclusive_.try_emplace({job.user, details.partition}, true).first->second &= excess_of(job).is_whole_node;
  }
  if (const JobId id = array_of(job); !id.empty()) {
    Array& array = arrays_[{job.user, id}];
    array.limit = std::max(array.limit, stated.array_limit);
    array.was_at_its_limit |= details.reason.text() == "JobArrayTaskLimit";
    if (job.start) {
      array.changes.insert(array.changes.end(), {{*job.start, +1}, {job.end.value_or(never), -1}});
      array.eligible.push_back(job.arrival());
    }
  }
}

void JobInference::conclude() {
  constexpr Duration one_burst = std::chrono::minutes(1);
  for (auto& [key, kind] : kinds_) {
    std::vector<Submission> all = std::move(kind.submissions);
    std::ranges::sort(all, {},
                      [](const Submission& each) { return std::tie(each.time_limit, each.time, *each.partition); });
    for (std::size_t index = 1; index < all.size(); ++index) {
      const Submission& last = all[index - 1];
      if (const Submission& next = all[index]; next.partition != last.partition && next.time_limit == last.time_limit &&
                                               next.time - last.time <= one_burst) {
        kind.partitions.insert({*last.partition, *next.partition});
      }
    }
  }
  for (auto& [key, array] : arrays_) {
    std::ranges::sort(array.changes);
    std::ranges::sort(array.eligible);
    TaskCount running = 0;
    TaskCount most = 0;
    for (const auto& [time, change] : array.changes) {
      // A job became eligible just as another ended, and so many had not run before.
      const auto next = std::ranges::lower_bound(array.eligible, time);
      array.was_at_its_limit |= change < 0 && running == most && next != array.eligible.end() &&
                                *next - time <= dependency_reaction &&
                                *next > array.eligible.front() + dependency_reaction;
      running += change;
      most = std::max(most, running);
    }
    array.is_inferred = array.limit == 0 && array.was_at_its_limit && most > 0;
    array = {.limit = array.limit > 0 || array.is_inferred ? std::max(array.limit, most) : 0,
             .is_inferred = array.is_inferred};
  }
}

JobInference::Excess JobInference::excess_of(const ObservedJob& job) const {
  const Amount asked = job.details.requested[Kind::cpus()];
  const Amount given = job.resources[Kind::cpus()];
  if (!job.start || asked.is_zero() || asked >= given) {
    return {};
  }
  const std::vector<AgentId> nodes = nodes_in(job.details.nodes.text(), {});
  Amount all;
  Amount rounded;
  for (const AgentId& node : nodes) {
    const auto found = nodes_.find(node);
    if (found == nodes_.end()) {
      return {};
    }
    all += found->second[Kind::cpus()];
    rounded += rules_->rounded_cpus(node, Fraction{1, std::ssize(nodes)}.rounded_up(asked).rounded_up_to_unit(),
                                    found->second[Kind::cpus()]);
  }
  const bool is_whole_node = !nodes.empty() && given >= all && given > rounded;
  return {is_whole_node, is_whole_node || given <= rounded};
}

bool JobInference::has_its_features(const ObservedJob& job) const {
  return !job.start || std::ranges::all_of(nodes_in(job.details.nodes.text(), {}), [&](const AgentId& node) {
    return !nodes_.contains(node) || site::has_features(rules_->node(node).features, job.details.features.text());
  });
}

Name JobInference::partitions_of(const ObservedJob& job, const StatedOptions& stated) {
  const Name& own = job.details.partition;
  if (is_list(own.text()) || !stated.partitions.empty()) {
    return std::ranges::count(split(stated.partitions, ","), own.text()) != 0 ? Name(stated.partitions) : own;
  }
  const auto kind = kinds_.find({job.user, requested_by(job), job.details.features});
  if (kind == kinds_.end() || !kind->second.partitions.contains(own)) {
    return own;
  }
  std::vector<std::string_view> names;
  for (const Name& name : kind->second.partitions) {
    if (name == own || rules_->partitions.contains(name)) {
      names.push_back(name.text());
    }
  }
  Name list(fmt::to_string(fmt::join(names, ",")));
  if (list == own || list.text().size() > max_name_bytes) {
    return own;
  }
  count(partitions, job);
  return list;
}

JobOptions JobInference::options_of(const ObservedJob& job, const StatedOptions& stated, const Excess& excess) {
  const JobDetails& details = job.details;
  JobOptions options{details.features, stated.is_exclusive, stated.has_memory_per_cpu, stated.nice.value_or(0), {},
                     array_of(job)};
  if (!options.features.empty() && rules_->has_features && !has_its_features(job)) {
    options.features = {};
    count(features_dropped, job);
  }
  const auto always = always_exclusive_.find({job.user, details.partition});
  const bool is_anyway = rules_->partition(details.partition).is_exclusive || rules_->grain == site::Rules::Grain::node;
  if (!options.is_exclusive && !is_anyway &&
      (job.start ? excess.is_whole_node : always != always_exclusive_.end() && always->second)) {
    options.is_exclusive = true;
    count(exclusive, job);
  }
  const Amount memory = details.requested[Kind::mem()];
  options.has_memory_per_cpu |= excess.is_explained && !memory.is_zero() &&
                                Fraction::of(job.resources[Kind::mem()], memory) ==
                                    Fraction::of(job.resources[Kind::cpus()], details.requested[Kind::cpus()]);
  if (const std::int32_t inferred = stated.nice ? 0 : niceness_.value().nice_of(job); inferred != 0) {
    options.nice = inferred;
    count(nice, job);
  }
  for (const auto& [kind, amount] : details.other) {
    options.licences.add(kind, is_licence(kind) && job.resources[kind].is_zero() ? amount : Amount());
  }
  if (const auto array = options.array.empty() ? arrays_.end() : arrays_.find({job.user, options.array});
      array != arrays_.end()) {
    options.array_limit = array->second.limit;
    array->second.is_inferred ? count(array_limit, job) : void();
  }
  return options;
}

JobSpec JobInference::spec_of(const ObservedJob& job, bool is_running) {
  JobSpec spec{.declared = declared_job(job)};
  if (rules_ == nullptr || !job.from_slurm) {
    return spec;
  }
  const JobDetails& details = job.details;
  const StatedOptions stated = StatedOptions::parse(details.options.text());
  const Excess excess = excess_of(job);
  const JobOptions options = options_of(job, stated, excess);
  if (excess.is_explained && !is_running) {
    spec.declared = declared_job(as_asked(job, options.has_memory_per_cpu));
    for (const auto& [kind, amount] : job.resources) {
      spec.given.add(kind, Fraction{1, spec.declared.tasks}.rounded_down(amount));
    }
  }
  spec.declared.options = options;
  spec.declared.partition = is_running ? details.partition : partitions_of(job, stated);
  if (spec.declared.nodes == 1 && spec.declared.tasks > 1 &&
      spread_freely_.contains({job.user, details.features, details.partition})) {
    spec.declared.nodes = 0;
    count(any_nodes, job);
  }
  spec.after = Name(stated.after);
  spec.was_put_off = details.reason.text() == "BeginTime" || details.reason.text().starts_with("JobHeld");
  return spec;
}

Notes JobInference::notes() const {
  Notes notes;
  std::ranges::for_each(notes_, [&](const Note& note) { note.parts.empty() ? void() : add_note(notes, note); });
  return notes;
}

}  // namespace fairledger
