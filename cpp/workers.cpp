#include "workers.hpp"

#include <algorithm>
#include <chrono>
#include <future>
#include <vector>

namespace sandwich {

void share_runs(std::int64_t runs, std::int64_t runs_a_task, const Workers& workers,
                const Task& task) {
  constexpr std::chrono::milliseconds kReportInterval(50);
  std::atomic<std::int64_t> next{0}, unreported{0};
  std::atomic<bool> stopped{false};

  const auto work = [&] {
    try {
      while (!stopped) {
        const std::int64_t first = next.fetch_add(runs_a_task);
        if (first >= runs) break;
        const std::int64_t last = std::min(first + runs_a_task, runs);
        task(first, last, stopped);
        unreported += last - first;
      }
    } catch (...) {
      stopped = true;
      throw;
    }
  };

  const std::int64_t tasks = (runs + runs_a_task - 1) / runs_a_task;
  std::vector<std::future<void>> threads;  // Their destructors wait for the threads.
  try {
    for (std::int64_t i = 0; i < std::min<std::int64_t>(workers.threads, tasks); ++i) {
      threads.push_back(std::async(std::launch::async, work));
    }
    for (auto& thread : threads) {
      while (thread.wait_for(kReportInterval) != std::future_status::ready) {
        workers.report(unreported.exchange(0));
      }
      thread.get();
    }
  } catch (...) {
    stopped = true;
    throw;
  }
  workers.report(unreported);
}

void run_here(std::int64_t runs, std::int64_t runs_a_task, const Workers& workers,
              const Task& task) {
  const std::atomic<bool> stopped{false};
  for (std::int64_t first = 0; first < runs; first += runs_a_task) {
    task(first, std::min(first + runs_a_task, runs), stopped);
  }
  workers.report(runs);
}

}  // namespace sandwich
