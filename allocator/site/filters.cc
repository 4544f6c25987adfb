#include "allocator/site/filters.h"
#include <span>

namespace fairledger::site {
namespace {

// One question, as it goes down the table. A filter adds to `reason` what it found in the way.
struct Question {
  const Terms& terms() const { return *jobs.terms; }

  State& site;
  const JobClass& jobs;
  Instant start;
  bool is_new_job = true;
  const NodeSet* chosen = nullptr;
  const Fits* fits = nullptr;
  Reason reason;
};

NodeSet outside_partition(Question& q) { return q.site.nodes().present() - q.site.nodes_of(q.terms().partition_name); }

NodeSet against_constraints(Question& q) {
  Nodes& nodes = q.site.nodes();
  return nodes.have_labels() ? nodes.present() - nodes.admitted_by(q.jobs.job.pod_terms().constraints) : NodeSet();
}

NodeSet without_features(Question& q) {
  const Name& features = q.jobs.job.options.features;
  return features.empty() || !q.site.rules().has_features ? NodeSet()
                                                          : q.site.nodes().present() - q.site.nodes_with(features);
}

// Where memory is not counted, a node must still have as much as the job asks of it.
NodeSet with_too_little_memory(Question& q) {
  if (q.site.rules().counts_memory) {
    return {};
  }
  Nodes& nodes = q.site.nodes();
  return nodes.present() - nodes.need_for({{Kind::mem(), q.jobs.request.on_node[Kind::mem()]}}, 1, {})->large_enough();
}

bool is_barred_from_reservation(Question& q) {
  const State::Reserved* const own = q.site.reservation_of(q.jobs, Instant::min());
  q.reason.reservation = own == nullptr ? nullptr : own->reservation;
  return own != nullptr && !q.site.rules().admits(*own->reservation, q.terms().account, q.jobs.user);
}

bool exceeds_max_time(Question& q) {
  return q.jobs.request.time_limit > q.terms().partition->max_time.value_or(Duration::max()) &&
         !q.terms().qos->may_pass_max_time;
}

bool exceeds_max_nodes(Question& q) {
  return q.jobs.request.nodes() > q.terms().partition->max_nodes && !q.terms().qos->may_pass_max_nodes;
}

bool lacks_min_nodes(Question& q) {
  return q.jobs.request.nodes() < q.terms().partition->min_nodes && !q.terms().qos->may_pass_min_nodes;
}

bool exceeds_job_limit(Question& q) {
  q.reason.limit = first_exceeded_alone(q.terms(), q.jobs.request);
  q.reason.limit = q.reason.limit != nullptr ? q.reason.limit
                                             : first_budget_exceeded_alone(q.site.rules(), q.terms(), q.jobs.request);
  return q.reason.limit != nullptr;
}

bool exceeds_running_limit(Question& q) {
  q.reason.limit = first_exceeded(q.terms(), q.jobs.request, q.is_new_job, q.start);
  return q.reason.limit != nullptr;
}

bool exceeds_budget(Question& q) {
  q.reason.limit = q.site.spending().first_exceeded(q.site.rules(), q.terms(), q.jobs.request, q.start);
  return q.reason.limit != nullptr;
}

// A node counts once, however many jobs it has.
bool exceeds_node_limit(Question& q) {
  for (const AppliedLimit& applied : q.terms().on_running_work) {
    if (applied.limit->is_on_nodes()) {
      const NodeSet counted = applied.counter->counted_nodes();
      const std::int64_t further = q.chosen == nullptr ? q.jobs.request.nodes() : (*q.chosen - counted).size();
      if (further > 0 && Amount::units(std::ssize(applied.counter->parts_on_node) + further) > applied.limit->bound &&
          (q.chosen != nullptr || !q.site.fits(q.jobs, counted & q.jobs.nodes))) {
        q.reason.limit = &applied;
        return true;
      }
    }
  }
  return false;
}

NodeSet with_their_ports(Question& q) {
  NodeSet closed;
  if (const NodeConstraints& own = q.jobs.job.pod_terms().constraints; own.has_ports()) {
    const auto clashes = [&](const Part* part) {
      return part->run->job != nullptr && own.shares_a_port_with(part->run->job->pod_terms().constraints);
    };
    q.jobs.nodes.for_each(
        [&](NodeIndex node) { closed.set(node, std::ranges::any_of(q.site.nodes()[node].parts, clashes)); });
  }
  return closed;
}

NodeSet outside_own_reservation(Question& q) {
  const State::Reserved* const own = q.site.reservation_of(q.jobs, q.start);
  if (own == nullptr || own->reservation->is_flexible) {
    return {};
  }
  q.reason.reservation = own->reservation;
  return own->reservation->from <= q.start ? q.jobs.nodes - own->nodes : q.jobs.nodes;
}

bool attracts(const Reservation& reservation, const Question& q) {
  return reservation.is_magnetic && reservation.accounts.size() + reservation.users.size() > 0 &&
         reservation.from <= q.start && q.site.rules().admits(reservation, q.terms().account, q.jobs.user);
}

// Those that a reservation takes before the jobs' time limit would be over.
NodeSet reserved_for_others(Question& q) {
  NodeSet closed;
  const State::Reserved* const own = q.site.reservation_of(q.jobs, q.start);
  if (own != nullptr && !own->reservation->is_flexible) {
    return closed;
  }
  for (const auto& [reservation, nodes] : q.site.reservations()) {
    if (reservation->from >= q.start + q.jobs.request.time_limit) {
      break;
    }
    if (reservation->to > q.start && (own == nullptr || own->reservation != reservation) &&
        !attracts(*reservation, q)) {
      closed |= nodes;
      if (q.reason.reservation == nullptr && nodes.meets(q.jobs.nodes & q.jobs.need->large_enough())) {
        q.reason.reservation = reservation;
      }
    }
  }
  return closed;
}

// The first two stages hold until the rules or the nodes change.
enum class Stage : std::uint8_t { allowed_nodes, refusals, limits, node_limits, room, other_work, outages };

// A filter either bars the jobs, or closes some nodes to them.
struct Filter {
  Rule rule;
  Stage stage;
  bool (*bars)(Question&) = nullptr;
  NodeSet (*closes)(Question&) = nullptr;
};

// The first that leaves a job no way to start is its reason.
constexpr auto filters = std::to_array<Filter>({
    {Rule::partition_nodes, Stage::allowed_nodes, nullptr, outside_partition},
    {Rule::labels, Stage::allowed_nodes, nullptr, against_constraints},
    {Rule::features, Stage::allowed_nodes, nullptr, without_features},
    {Rule::memory, Stage::allowed_nodes, nullptr, with_too_little_memory},
    {Rule::partition_state, Stage::refusals, [](Question& q) { return !q.terms().partition->is_up; }},
    {Rule::partition_accounts, Stage::refusals, [](Question& q) { return !q.terms().partition_admits_account; }},
    {Rule::partition_qos, Stage::refusals, [](Question& q) { return !q.terms().partition_admits_qos; }},
    {Rule::account_qos, Stage::refusals, [](Question& q) { return !q.terms().account_has_qos; }},
    {Rule::reservation_access, Stage::refusals, is_barred_from_reservation},
    {Rule::max_time, Stage::refusals, exceeds_max_time},
    {Rule::max_nodes, Stage::refusals, exceeds_max_nodes},
    {Rule::min_nodes, Stage::refusals, lacks_min_nodes},
    {Rule::job_limit, Stage::refusals, exceeds_job_limit},
    {Rule::all_licences, Stage::refusals,
     [](Question& q) { return !q.site.rules().licences.admits(q.jobs.job.options.licences); }},
    {Rule::size, Stage::refusals, [](Question& q) { return !q.jobs.can_ever_fit; }},
    {Rule::array_limit, Stage::limits,
     [](Question& q) { return q.is_new_job && q.site.room_in_array(q.jobs.job.options) <= 0; }},
    {Rule::running_limit, Stage::limits, exceeds_running_limit},
    {Rule::budget, Stage::limits, exceeds_budget},
    {Rule::licences, Stage::limits,
     [](Question& q) { return q.is_new_job && q.site.room_in_licences(q.jobs.job.options) <= 0; }},
    {Rule::node_limit, Stage::node_limits, exceeds_node_limit},
    {Rule::room, Stage::room, [](Question& q) { return !(*q.fits)(q.jobs.nodes); }},
    {Rule::ports, Stage::other_work, nullptr, with_their_ports},
    {Rule::own_reservation, Stage::outages, nullptr, outside_own_reservation},
    {Rule::drained, Stage::outages, nullptr, [](Question& q) { return q.site.nodes().draining(); }},
    {Rule::reserved, Stage::outages, nullptr, reserved_for_others},
});

constexpr std::span<const Filter> filters_of(Stage first, Stage last) {
  return {std::ranges::lower_bound(filters, first, {}, &Filter::stage),
          std::ranges::upper_bound(filters, last, {}, &Filter::stage)};
}
static_assert(std::ranges::is_sorted(filters, {}, &Filter::stage));

template <Stage stage>
Reason first_to_bar(Question question) {
  constexpr std::span<const Filter> of_stage = filters_of(stage, stage);
  for (const Filter& filter : of_stage) {
    question.reason = {};
    if (filter.bars(question)) {
      question.reason.rule = filter.rule;
      return question.reason;
    }
  }
  return {};
}

template <Stage first, Stage last = first>
NodeSet left_open(Question question, NodeSet nodes) {
  constexpr std::span<const Filter> of_stages = filters_of(first, last);
  for (const Filter& filter : of_stages) {
    nodes -= filter.closes(question);
  }
  return nodes;
}

}  // namespace

Reason why_not(State& site, const JobClass& jobs, Instant start, bool is_new_job, Fits fits) {
  // A record may understate the nodes, so there a limit is the better reason.
  if (jobs.refusal && jobs.refusal.rule != Rule::size) {
    return jobs.refusal;
  }
  Question question{site, jobs, start, is_new_job, nullptr, &fits};
  NodeSet nodes = jobs.nodes;
  constexpr std::span<const Filter> of_now = filters_of(Stage::limits, Stage::outages);
  for (const Filter& filter : of_now) {
    question.reason = {filter.rule};
    if (filter.bars != nullptr) {
      if (filter.bars(question)) {
        return question.reason;
      }
    } else if (const NodeSet closed = filter.closes(question); closed.meets(nodes)) {
      nodes -= closed;
      if (!fits(nodes)) {
        return question.reason;
      }
    }
  }
  return {};
}

NodeSet allowed_nodes(State& site, const JobClass& jobs) {
  return left_open<Stage::allowed_nodes>({site, jobs}, site.nodes().present());
}

Reason why_never(State& site, const JobClass& jobs) { return first_to_bar<Stage::refusals>({site, jobs}); }

Reason limit_on(State& site, const JobClass& jobs, Instant start, bool is_new_job) {
  return first_to_bar<Stage::limits>({site, jobs, start, is_new_job});
}

Reason node_limit_on(State& site, const JobClass& jobs, const NodeSet* chosen) {
  return first_to_bar<Stage::node_limits>({.site = site, .jobs = jobs, .chosen = chosen});
}

NodeSet open_nodes(State& site, const JobClass& jobs, Instant start) {
  return left_open<Stage::outages>({site, jobs, start}, jobs.nodes);
}

NodeSet usable_nodes(State& site, const JobClass& jobs, Instant start) {
  return left_open<Stage::other_work, Stage::outages>({site, jobs, start}, jobs.nodes);
}

}  // namespace fairledger::site
