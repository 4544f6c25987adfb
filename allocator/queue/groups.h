#pragma once

#include "allocator/books/books.h"

// Jobs that start together though they differ, and jobs with a first claim. Both schedulers use these.
namespace fairledger::internal {

// The job's group with the hardest to place first, or the job alone.
std::vector<Job*> members_with(const Books& books, Job& job);
// Those members without each that is like the one before it.
std::vector<Job*> one_of_each_kind(std::vector<Job*> members);
// Its next tasks, and the members of its group that are like it.
TaskCount like_tasks_together(const Books& books, const Job& job);
// A group is tried in the turn of its oldest member. True for a job in none.
bool leads_its_group(const Books& books, const Job& job);
// Whether each member, with its likes, could start on the empty cluster.
bool group_can_ever_start(Books& books, Job& job);

// Holds room for the members that have been placed so far, and gives it all back when it goes.
class GroupTrial {
 public:
  explicit GroupTrial(Books& books) : books_(books) {}
  GroupTrial(const GroupTrial&) = delete;
  GroupTrial& operator=(const GroupTrial&) = delete;
  ~GroupTrial();

  void hold(const Job& job, Agent& agent, const Resources& resources);

 private:
  struct Held {
    QuotaAccount* account;
    Agent* agent;
    Resources resources;
  };

  Books& books_;
  std::vector<Held> held_;
};

// For a job with a first claim that does not fit: for the rest of this cycle, others get none of the agents that its
// group could use. That ends five minutes after its submission, since work that never ends may hold those agents.
void claim_agents(Books& books, Job& job);
// `never` if no claim is still to end.
Instant next_end_of_claim(const Books& books);

}  // namespace fairledger::internal
