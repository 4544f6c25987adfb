#include "allocator/site/order/priority.h"

#include "allocator/resource_names.h"

namespace fairledger::site {
namespace {

Points capped(Int128 points) { return static_cast<Points>(std::min<Int128>(points, Int128{UINT32_MAX} * point)); }

// To the nearest, so that a tenth of 5,000 is 500 and not just under.
Points part_of(Int128 all, Factor factor) { return capped((factor.of(all * 2) + 1) / 2); }
Points weighted(std::int64_t weight, Factor factor) { return part_of(Int128{weight} * point, factor); }

Factor size_factor(const PrioritySettings& settings, const Request& request, const ClusterSize& cluster) {
  const Factor of_nodes = Factor::ratio(request.total[nodes_kind()] / Amount::units(1), cluster.nodes);
  const Factor of_cpus = Factor::ratio(request.total[Kind::cpus()].thousandths(), cluster.cpus.thousandths());
  Factor size = (of_nodes + of_cpus) / 2;
  if (settings.is_size_by_time) {
    const auto minutes = std::chrono::ceil<std::chrono::minutes>(request.time_limit).count();
    size = std::max(of_nodes, of_cpus) / static_cast<std::uint64_t>(std::max<std::int64_t>(minutes, 1));
  }
  return settings.favors_small ? size.complement() : size;
}

}  // namespace

FixedPoints fixed_points(const PrioritySettings& settings, const Terms& terms, const Request& request,
                         const ClusterSize& cluster, const Resources& in_partition, std::int32_t nice) {
  const auto of_top = [&](std::int64_t weight, std::int64_t value, std::int64_t top, bool is_normalised) {
    return is_normalised ? weighted(weight, Factor::ratio(value, top)) : capped(Int128{weight} * value * point);
  };
  FixedPoints points{
      weighted(settings.job_size, size_factor(settings, request, cluster)),
      of_top(settings.partition, terms.partition->job_factor, settings.top_partition, settings.normalises_partition),
      of_top(settings.qos, terms.qos->priority, settings.top_qos, settings.normalises_qos),
      of_top(settings.association, terms.association_priority, settings.top_association,
             settings.normalises_association)};
  for (const auto& [kind, weight] : settings.resources) {
    const Int128 all = Int128{std::abs(weight.numerator)} * point / weight.denominator;
    const std::int64_t asked = request.total[kind].thousandths();
    const Points size = settings.normalises_resources
                            ? part_of(all, Factor::ratio(asked, in_partition[kind].thousandths()))
                            : capped(all * std::min(asked, point * point * 10) / 1000);
    points.resources = capped(points.resources + (weight.numerator < 0 ? -size : size));
  }
  points.nice = -point * nice;
  return points;
}

Points fair_share_points(const PrioritySettings& settings, Factor fair_share) {
  return weighted(settings.fairshare, fair_share);
}

Points age_points(const PrioritySettings& settings, Instant submitted, Instant now) {
  if (settings.age == 0 || submitted == never) {
    return 0;
  }
  const Duration age = std::max(settings.tick_at(now) - submitted, Duration::zero());
  return age >= settings.max_age
             ? settings.age * point
             : static_cast<Points>(Int128{settings.age} * point * age.count() / settings.max_age.count());
}

std::int64_t priority_from(Points sum) { return std::clamp<std::int64_t>(sum / point, 1, UINT32_MAX); }

Priority priority_from(const FixedPoints& fixed, Points fair_share, Points age) {
  const auto rounded = [](Points points) { return (points + (points < 0 ? -point : point) / 2) / point; };
  return {priority_from(fixed.sum() + fair_share + age),
          rounded(age),
          rounded(fair_share),
          rounded(fixed.job_size),
          rounded(fixed.partition),
          rounded(fixed.qos),
          rounded(fixed.association),
          rounded(fixed.resources),
          rounded(fixed.nice)};
}

}  // namespace fairledger::site
