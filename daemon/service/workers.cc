#include "daemon/service/workers.h"

#include <sys/resource.h>
#include <unistd.h>

namespace fairledger::service {

bool Workers::try_start(Job job, std::function<void()> finish) {
  running_.remove_if([](const Worker& worker) { return worker.is_done.load(); });
  if (running_.size() >= most_) {
    return false;
  }
  Worker& worker = running_.emplace_back();
  worker.thread =
      std::jthread([&worker, job = std::move(job), finish = std::move(finish)](const std::stop_token& stop) {
        constexpr int lower_by = 4;  // about two fifths of a rival's time; a process that it starts inherits this
        const auto self = static_cast<id_t>(::gettid());
        ::setpriority(PRIO_PROCESS, self, ::getpriority(PRIO_PROCESS, self) + lower_by);
        job(stop);
        worker.is_done = true;
        finish();
      });
  return true;
}

}  // namespace fairledger::service
