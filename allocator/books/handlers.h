#pragma once

#include "allocator/books/books.h"

// One function for each event. Each checks all of its input first, and only then changes the books.
namespace fairledger::internal {

void handle(Books& books, const AgentAdded& event, Effects& effects);
void handle(Books& books, const AgentUpdated& event, Effects& effects);
void handle(Books& books, const AgentRemoved& event, Effects& effects);
void handle(Books& books, const FrameworkAdded& event, Effects& effects);
void handle(Books& books, const FrameworkUpdated& event, Effects& effects);
void handle(Books& books, const FrameworkRemoved& event, Effects& effects);
void handle(Books& books, const JobSubmitted& event, Effects& effects);
void handle(Books& books, const JobCancelled& event, Effects& effects);
void handle(Books& books, const Accept& event, Effects& effects);
void handle(Books& books, const Decline& event, Effects& effects);
void handle(Books& books, const TaskEnded& event, Effects& effects);
void handle(Books& books, const Suppress& event, Effects& effects);
void handle(Books& books, const Revive& event, Effects& effects);

// These refuse an id that is not there.
Agent& known_agent(Books& books, const AgentId& id);
Framework& known_framework(Books& books, const FrameworkId& id);
Job& known_job(Books& books, const JobId& id);

// Refuses tasks that are too few or too many, or ask for nothing or too much. Returns what they ask for together.
Resources checked_total(const Resources& of_one, TaskCount count);

}  // namespace fairledger::internal
