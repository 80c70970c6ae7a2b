// The epiworld engine: ModelSIRCONN, ModelSEIRCONN, their two Mixing models, and ModelSIR.
#pragma once

#include <optional>
#include <vector>

#include "batch.hpp"
#include "workers.hpp"

namespace sandwich {

// Undirected edges, each from sources[i] to targets[i].
struct Network {
  std::vector<int> sources, targets;
};

// Borrowed row-major (runs, days) arrays of means over the agents infected on each day.
struct AgentSeries {
  double* reproduction_number = nullptr;  // How many others they infected.
  double* generation_time = nullptr;      // Days until they first infected another.
};

// Without a network or the batch's mixing, the population is fully connected. With mixing, the
// groups of an epidemic have its first group's rates of transmission, onset and recovery, and
// there are no `series`.
void simulate_agents(const Batch& batch, const std::optional<Network>& network, const Flows& flows,
                     const std::optional<AgentSeries>& series, const Workers& workers);

}  // namespace sandwich
