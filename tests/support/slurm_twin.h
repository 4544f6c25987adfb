#pragma once

#include <functional>
#include <map>

#include "tests/support/slurm_site.h"

namespace fairledger::test {

// Slurm's scheduler as docs/slurm-scheduler.md states it, with no index, no shortcut and no code of the allocator's.
class SlurmTwin {
 public:
  explicit SlurmTwin(PlainSite site) : site_(std::move(site)) {}

  void submit(int now, const SiteJob& job);
  // Of one that waits or runs.
  void end(int now, int job);
  void drain(int node, bool is_drained);
  // Its decisions, as "preempt 3" and "7 on n02 x4 by backfill". The jobs start at once.
  std::vector<std::string> cycle(int now);
  std::int64_t priority_of(int job, int now) const;

 private:
  using Nodes = std::set<int>;
  using Spread = std::map<int, int>;  // tasks by node
  using FreeOn = std::function<Amounts(int node)>;
  struct Job : SiteJob {
    int submitted = 0;
    int start = -1;
    int end = -1;
    Spread spread;

    bool waits() const { return start < 0 && end < 0; }
    bool runs() const { return start >= 0 && end < 0; }
  };
  // A user, or an account.
  struct Member {
    bool is_user;
    std::size_t index;
  };

  // slurm_twin_order.cc
  bool lies_in(std::size_t user, std::optional<std::size_t> account) const;
  std::vector<Member> members_of(std::optional<std::size_t> account) const;
  long double usage_of(std::optional<Member> member, int tick) const;
  long double share_of(Member member) const;
  std::optional<Member> parent_of(Member member) const;
  void rank(const std::vector<Member>& members, bool is_tied, int tick,
            std::vector<std::pair<std::size_t, int>>& ranks) const;
  long double fair_share_of(std::size_t user, int tick) const;
  std::int64_t priority_of(const Job& job, int now) const;
  std::vector<Job*> in_order();
  bool passes_a_limit(const Job& job, bool when_alone) const;

  // slurm_twin.cc
  Amounts free_on(int node, const std::function<bool(const Job&)>& stays) const;
  int nodes_of(const Job& job) const;
  static Spread choose(const PlainSite& site, const Job& job, int nodes, const Nodes& usable, const FreeOn& free);
  Spread choose(const Job& job, const Nodes& usable, const std::function<bool(const Job&)>& stays) const;
  Nodes usable_from(const Job& job, int time) const;
  bool is_held(const Job& job) const;
  bool preempt_for(const Job& job, const Nodes& usable);
  bool start(Job& job, const Nodes& usable, const char* stage);
  bool main_pass();
  Nodes unplanned(Nodes nodes, int from, int to) const;
  int next_release(const Job& job, int from) const;
  std::optional<std::pair<int, Spread>> forecast(const Job& job, const Nodes& usable) const;
  void plan(const Job& job);
  void backfill();

  PlainSite site_;
  std::vector<Job> jobs_;
  Nodes drained_;
  int now_ = 0;
  int last_backfill_ = 0;
  bool has_preempted_ = false;
  std::set<int> just_started_;    // the jobs that this cycle has started, which it does not preempt
  std::map<int, Nodes> planned_;  // for each minute of the window
  std::vector<std::string> decisions_;
};

}  // namespace fairledger::test
