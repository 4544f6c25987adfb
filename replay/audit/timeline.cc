#include "replay/audit/passes.h"

#include <algorithm>
#include <cmath>

#include "allocator/role_path.h"
#include "replay/waits/summaries.h"

namespace fairledger::audit {
namespace {

constexpr std::array figures{&Timeline::Step::used, &Timeline::Step::entitled, &Timeline::Step::demand,
                             &Timeline::Step::shortfall, &Timeline::Step::offered};

// Makes one timeline.
class Recorder {
 public:
  struct Subject {
    Name tenant;  // the empty name stands for all that come to it
    bool with_subroles = false;
  };

  Recorder(const Period& period, int most_steps, std::vector<Subject> subjects, std::optional<Kind> only_resource)
      : times_(times_through(period, most_steps)),
        subjects_(std::move(subjects)),
        only_resource_(std::move(only_resource)) {}

  void see(const ShareTracker& tracker, const Period& stretch) {
    if (stretch.to <= times_.front() || stretch.from >= times_.back()) {
      return;
    }
    // By resource, then by subject.
    std::vector<std::array<double, figures.size()>> now(tracker.size() * subjects_.size());
    for (const Party* party : tracker.active()) {
      const std::size_t subject = subject_of(tracker, *party);
      for (std::size_t r = 0; subject < subjects_.size() && r < tracker.size(); ++r) {
        auto& sums = now[r * subjects_.size() + subject];
        const std::array own{party->use[r], party->entitled[r], party->demand(r), party->shortfall(r),
                             party->offered[r]};
        std::ranges::transform(sums, own, sums.begin(), std::plus());
      }
    }
    tallies_.resize(now.size());
    for (std::size_t track = 0; track < now.size(); ++track) {
      if (std::ranges::max(now[track]) > 0) {
        add(tallies_[track], now[track], stretch);
      }
    }
  }

  Timeline finish(const ShareTracker& tracker) const {
    Timeline timeline{times_};
    for (std::size_t track = 0; track < tallies_.size(); ++track) {
      const Kind& resource = tracker.names()[track / subjects_.size()];
      if (!tallies_[track].empty() && resource == only_resource_.value_or(resource)) {
        timeline.tracks.push_back({subjects_[track % subjects_.size()].tenant, resource, steps_of(tallies_[track])});
      }
    }
    return timeline;
  }

 private:
  struct Tally {
    std::array<double, figures.size()> integral{};
    std::array<double, figures.size()> peak{};
  };

  std::size_t subject_of(const ShareTracker& tracker, const Party& party) {
    while (subject_by_party_.size() <= party.index) {
      const Name& name = tracker.parties()[subject_by_party_.size()].name;
      const auto found = std::ranges::find_if(subjects_, [&](const Subject& subject) {
        return subject.tenant.text().empty() || subject.tenant == name ||
               (subject.with_subroles && is_within(name.text(), subject.tenant.text()));
      });
      subject_by_party_.push_back(static_cast<std::size_t>(found - subjects_.begin()));
    }
    return subject_by_party_[party.index];
  }

  Period period_of(std::size_t step) const { return {times_[step], times_[step + 1]}; }

  void add(std::vector<Tally>& tallies, const std::array<double, figures.size()>& amounts, const Period& stretch) {
    tallies.resize(times_.size() - 1);
    while (times_[first_open_ + 1] <= stretch.from) {
      ++first_open_;
    }
    for (std::size_t step = first_open_; step < tallies.size() && times_[step] < stretch.to; ++step) {
      const auto length = static_cast<double>(stretch.clipped_to(period_of(step)).length().count());
      for (std::size_t figure = 0; figure < figures.size(); ++figure) {
        tallies[step].integral.at(figure) += amounts.at(figure) * length;
        tallies[step].peak.at(figure) = std::max(tallies[step].peak.at(figure), amounts.at(figure));
      }
    }
  }

  std::vector<Timeline::Step> steps_of(const std::vector<Tally>& tallies) const {
    std::vector<Timeline::Step> steps(tallies.size());
    for (std::size_t step = 0; step < steps.size(); ++step) {
      const auto length = static_cast<double>(period_of(step).length().count());
      for (std::size_t figure = 0; figure < figures.size(); ++figure) {
        Timeline::Level& level = steps[step].*figures.at(figure);
        level.mean = {to_count(std::round(tallies[step].integral.at(figure) / length))};
        level.peak = {to_count(std::round(tallies[step].peak.at(figure)))};
      }
    }
    return steps;
  }

  std::vector<Instant> times_;
  std::vector<Subject> subjects_;
  std::optional<Kind> only_resource_;
  std::vector<std::size_t> subject_by_party_;
  std::vector<std::vector<Tally>> tallies_;  // by track, then by step
  std::size_t first_open_ = 0;
};

// Those of the worst findings, then those with the largest part of any resource, then all others as one.
Recorder recorder_of(const AuditReport& report) {
  constexpr std::size_t most_tracks = 12;
  ResourceTime all;
  for (const AuditReport::Row& row : report.rows) {
    all += row.used;
    all += row.shortfall;
  }
  std::multimap<double, Name, std::greater<>> ranked;
  for (const AuditReport::Row& row : report.rows) {
    if (!report.query.within.has(RoleId(row.tenant))) {
      continue;
    }
    double part = 0;
    for (const auto& [name, total] : all) {
      part = std::max(part, (row.used[name].hours() + row.shortfall[name].hours()) / total.hours());
    }
    const auto worst = std::ranges::find(report.findings, row.tenant, &Finding::tenant) - report.findings.begin();
    const auto most_for_findings = std::min<std::ptrdiff_t>(std::ssize(report.findings), most_tracks / 2);
    ranked.emplace(part + static_cast<double>(std::max<std::ptrdiff_t>(most_for_findings - worst, 0)), row.tenant);
  }
  std::vector<Recorder::Subject> subjects;
  const std::size_t named = ranked.size() > most_tracks ? most_tracks - 1 : ranked.size();
  std::transform(ranked.begin(), std::next(ranked.begin(), static_cast<std::ptrdiff_t>(named)),
                 std::back_inserter(subjects), [](const auto& entry) { return Recorder::Subject{entry.second}; });
  subjects.emplace_back();
  return {report.period, 400, std::move(subjects), std::nullopt};
}

Recorder recorder_of(const Finding& finding, const Period& whole, const RoleScope& scope) {
  constexpr std::size_t most_tracks = 4;
  const bool is_about_quota =
      finding.kind == Finding::Kind::unmet_guarantee || finding.kind == Finding::Kind::breached_limit;
  std::vector<Recorder::Subject> subjects{{finding.tenant, is_about_quota}};
  for (const Finding::Holder& holder : finding.held_by) {
    if (subjects.size() < most_tracks && holder.tenant != finding.tenant) {
      subjects.push_back({holder.tenant});
    }
  }
  // The one that stands for all others must come last.
  if (std::erase_if(subjects, [&](const Recorder::Subject& each) { return !scope.has(RoleId(each.tenant)); }) > 0) {
    subjects.emplace_back();
  }
  if (!finding.is_suffered()) {
    subjects = {subjects.front(), {}};
  }
  const Duration margin = std::max<Duration>(finding.period.length() / 2, std::chrono::seconds(10));
  return {Period{finding.period.from - margin, finding.period.to + margin}.clipped_to(whole), 200, std::move(subjects),
          finding.resource};
}

}  // namespace

void add_timelines(Feed& feed, AuditReport& report, const Progress& progress) {
  constexpr std::size_t most_marks = 1000;
  std::vector<Recorder> recorders;
  std::ranges::transform(report.findings, std::back_inserter(recorders), [&](const Finding& finding) {
    return recorder_of(finding, report.period, report.query.within);
  });
  recorders.push_back(recorder_of(report));
  std::optional<PolicyDocument> policy;
  std::uint64_t policies_seen = 0;
  ShareTracker tracker(
      report.query.by, report.period,
      [&](const Period& stretch) {
        tracker.settle();
        std::ranges::for_each(recorders, [&](Recorder& recorder) { recorder.see(tracker, stretch); });
        if (policies_seen != tracker.policies_set() || !policy) {
          policies_seen = tracker.policies_set();
          const PolicyDocument& now = tracker.policy().document;
          if (policy && *policy != now && report.query.within.is_whole() && report.policy_changes.size() < most_marks) {
            report.policy_changes.push_back({stretch.from, policy->patch_to(now).settings()});
          }
          policy = now;
        }
      },
      report.is_exact ? ExactWork::all : ExactWork::none);
  feed.play(tracker, {}, progress);
  for (std::size_t index = 0; index < report.findings.size(); ++index) {
    report.findings[index].series = recorders[index].finish(tracker);
  }
  report.series = recorders.back().finish(tracker);
  if (report.policy_changes.size() == most_marks) {
    report.notes.push_back(general_note("marks_cut", "Only the first {} changes of policy are marked.", most_marks));
  }
}

}  // namespace fairledger::audit
