// Drives both engines through their edge cases, on several threads, for the sanitizers to watch.
#include <algorithm>
#include <cmath>
#include <iostream>
#include <random>
#include <stdexcept>

#include "agents/engine.hpp"
#include "counts/engine.hpp"

using namespace sandwich;

namespace {

constexpr int kDays = 12;
const Workers kWorkers{3};

void require(bool holds, const char* claim) {
  if (!holds) throw std::logic_error(claim);
}

// Owns a batch that mixes extreme values, and its output.
class Trial {
 public:
  Trial(int runs, const std::vector<double>& populations, double most_contacts, bool seir)
      : infections(runs * kDays, -1), onsets(infections), recoveries(infections) {
    batch.runs = runs;
    batch.days = kDays;
    batch.population = column([&](int) { return pick(populations); });
    const auto share = [&](double most) {
      return column([&](int run) { return std::floor(batch.population(run) * pick({0, most})); });
    };
    batch.exposed = share(seir ? 0.1 : 0);
    batch.infectious = share(0.5);
    batch.recovered = share(0.4);
    batch.contact_rate = column([&](int run) {
      return std::min(batch.population(run), pick({0, 0.5, 8, 40, most_contacts}));
    });
    const auto chance = [&](int) { return pick({0, 1e-300, 1e-9, 0.05, 0.3, 0.5, 0.9, 1}); };
    batch.transmission_rate = column(chance);
    batch.recovery_rate = column(chance);
    batch.importation = column([&](int) { return pick({0, 0, 0, 1e-3, 1}); });
    if (seir) batch.incubation_days = column([&](int) { return pick({0, 0.4, 1, 2.5, 1e5}); });
    static constexpr double kMultiplier[kDays] = {1, 1, 0, 0.5, 1, 1, 0.1, 1, 1, 0, 1, 1};
    batch.contact_multiplier = {kMultiplier, 0, 1};
    flows = {infections.data(), recoveries.data(), seir ? onsets.data() : nullptr, nullptr, kDays};
  }

  // Makes the runs the groups of epidemics, in which a person has up to its contact rate in all.
  void mix(int groups) {
    std::vector<double> matrix;
    for (int i = 0; i < groups * groups; ++i) matrix.push_back(pick({0, 1e-9, 0.3, 1}) / groups);
    batch.mixing = {groups, columns_.emplace_back(std::move(matrix)).data()};
  }

  void require_no_negative_counts() const {
    for (int run = 0; run < batch.runs; ++run) {
      double exposed = batch.exposed(run), infectious = batch.infectious(run);
      double susceptible = batch.population(run) - exposed - infectious - batch.recovered(run);
      for (int at = run * kDays; at < (run + 1) * kDays; ++at) {
        const int onset = flows.onsets ? onsets[at] : infections[at];
        susceptible -= infections[at];
        exposed += infections[at] - onset;
        infectious += onset - recoveries[at];
        require(std::min({infections[at], onset, recoveries[at]}) >= 0, "no flow is negative");
        require(std::min({susceptible, exposed, infectious}) >= 0, "no state is negative");
      }
    }
  }

  Batch batch;
  Flows flows;
  std::vector<std::int32_t> infections, onsets, recoveries;

 private:
  double pick(const std::vector<double>& choices) { return choices[random_() % choices.size()]; }

  template <typename Function>
  PerRun<double> column(Function value_of) {
    std::vector<double> values;
    for (int run = 0; run < batch.runs; ++run) values.push_back(value_of(run));
    return {columns_.emplace_back(std::move(values)).data(), 1};
  }

  std::mt19937 random_;
  std::vector<std::vector<double>> columns_;
};

void try_counts(int epidemics, int groups, bool seir) {
  std::vector<std::int32_t> widest;
  for (const int lanes : supported_lanes()) {
    Trial trial(epidemics * groups, {1, 7, 300, 5e4, 2e9}, 2e9, seir);
    if (groups > 1) trial.mix(groups);
    simulate_counts(trial.batch, trial.flows, kWorkers, lanes);
    trial.require_no_negative_counts();
    if (widest.empty()) widest = trial.infections;
    require(trial.infections == widest, "every number of lanes gives the same runs");
  }
}

void try_agents(const std::vector<double>& populations, const std::optional<Network>& network,
                bool seir) {
  Trial trial(120, populations, 700, seir);
  std::vector<double> reproduction(trial.infections.size()), generation(reproduction);
  const AgentSeries series{reproduction.data(), generation.data()};
  simulate_agents(trial.batch, network, trial.flows, series, kWorkers);
  trial.require_no_negative_counts();
}

void try_agents_in_groups(bool seir) {
  Trial trial(120, {1, 7, 300}, 700, seir);
  trial.mix(3);
  simulate_agents(trial.batch, std::nullopt, trial.flows, std::nullopt, kWorkers);
  trial.require_no_negative_counts();
}

// A hub with more neighbours than epiworld's roulette has room for.
Network star(int agents) {
  Network network;
  for (int agent = 0; agent < agents; ++agent) {
    network.sources.push_back(0);
    network.targets.push_back(agent);
  }
  return network;
}

void try_interrupting() {
  struct Interrupt {};
  const Workers impatient{3, [](std::int64_t) { throw Interrupt{}; }};
  Trial trial(5000, {5000}, 40, false);
  try {
    simulate_agents(trial.batch, std::nullopt, trial.flows, std::nullopt, impatient);
  } catch (const Interrupt&) {
  }
  require(trial.infections.back() == -1, "an interrupt stops the batch");
}

}  // namespace

int main() {
  for (const bool seir : {false, true}) {
    try_counts(5003, 1, seir);
    try_counts(301, 5, seir);
    try_counts(19, kMostGroups, seir);
    try_agents_in_groups(seir);
    try_agents({1, 7, 300, 800}, std::nullopt, seir);
  }
  try_agents({5000}, star(5000), false);
  try_interrupting();
  std::cout << "Both engines ran clean.\n";
}
