#include "counts/kernel.hpp"

#include <memory>

#include "counts/binomial.hpp"
#include "counts/infection.hpp"

namespace sandwich {
namespace {

// Each day, each kind of decision has its own place in a run's stream. A scenario therefore meets
// the same luck as its baseline, however far the two have drifted apart.
enum Decision { kInfection, kRecovery, kOnset, kDecisions };

// As many runs as there are lanes.
struct Epidemics {
  Real susceptible, exposed, infectious;
  Real population, contact_rate, resistance, recovery_rate, onset_rate, importation;
  Real risk;  // A susceptible's probability of infection today.
  Word stream;
};

class Block {
 public:
  Block(const Batch& batch, std::int64_t first, int runs)
      : batch_(batch), first_(first), runs_(runs) {
    for (int at = 0; at < runs_; at += kLanes) {
      Epidemics& e = epidemics_[at / kLanes];
      e.population = read(batch.population, at);
      e.exposed = read(batch.exposed, at);
      e.infectious = read(batch.infectious, at);
      e.susceptible = e.population - e.exposed - e.infectious - read(batch.recovered, at);
      e.contact_rate = read(batch.contact_rate, at);
      const Real transmission_rate = read(batch.transmission_rate, at);
      e.resistance = (1 - transmission_rate) / absolute(transmission_rate);  // Also for -0.0.
      e.recovery_rate = read(batch.recovery_rate, at);
      if (batch.incubation_days) e.onset_rate = 1 / read(batch.incubation_days, at);
      e.importation = read(batch.importation, at);
      std::uint64_t streams[kLanes];
      for (int lane = 0; lane < kLanes; ++lane) {
        streams[lane] = run_stream(batch.seed, run_at(at + lane));
      }
      e.stream = load<Word>(streams);
    }
  }

  void simulate_day(int day, const Flows& flows) {
    assess_risk(day);
    request_draws(day);
    draws_.draw();
    move_people();
    write(kInfection, day, flows.infections);
    write(kRecovery, day, flows.recoveries);
    if (batch_.incubation_days) write(kOnset, day, flows.onsets);
  }

 private:
  static int slot(Decision decision, int at) { return decision * kBlockRuns + at; }

  // Lanes past the block's end repeat its last run.
  std::int64_t run_at(int at) const { return first_ + (at < runs_ ? at : runs_ - 1); }

  Real read(const PerRun<double>& values, int at, int day = 0) const {
    if (values.run_stride == 0) return all_lanes(values(0, day));
    double lanes[kLanes];
    for (int lane = 0; lane < kLanes; ++lane) lanes[lane] = values(run_at(at + lane), day);
    return load<Real>(lanes);
  }

  void assess_risk(int day) {
    for (int at = 0; at < runs_; at += kLanes) {
      Epidemics& e = epidemics_[at / kLanes];
      const Real meeting = e.contact_rate * read(batch_.contact_multiplier, at, day) / e.population;
      const Real local = infection_probability(e.infectious, meeting, e.resistance);
      e.risk = local + (1 - local) * e.importation;
    }
  }

  void request_draws(int day) {
    for (int at = 0; at < runs_; at += kLanes) {
      const Epidemics& e = epidemics_[at / kLanes];
      const auto request = [&](Decision decision, Real trials, Real chance) {
        const std::uint64_t position = (day * kDecisions + decision) * kPositionsADraw;
        draws_.request(slot(decision, at), trials, chance, e.stream + kStreamStep * position);
      };
      request(kInfection, e.susceptible, e.risk);
      request(kRecovery, e.infectious, e.recovery_rate);
      if (batch_.incubation_days) request(kOnset, e.exposed, e.onset_rate);
    }
  }

  void move_people() {
    for (int at = 0; at < runs_; at += kLanes) {
      Epidemics& e = epidemics_[at / kLanes];
      const auto drawn = [&](Decision kind) { return load<Real>(draws_.results(slot(kind, at))); };
      const Real infections = drawn(kInfection);
      const Real onsets = batch_.incubation_days ? drawn(kOnset) : infections;
      e.susceptible -= infections;
      e.exposed += infections - onsets;
      e.infectious += onsets - drawn(kRecovery);
    }
  }

  void write(Decision decision, int day, std::int32_t* series) const {
    const std::int64_t days = batch_.days, runs = runs_;
    const double* drawn = draws_.results(slot(decision, 0));
    std::int32_t* column = series + first_ * days + day;
    for (std::int64_t at = 0; at < runs; ++at) {
      column[at * days] = static_cast<std::int32_t>(drawn[at]);
    }
  }

  const Batch batch_;
  const std::int64_t first_;
  const int runs_;
  Epidemics epidemics_[kBlockRuns / kLanes];
  BinomialDraws<kDecisions * kBlockRuns> draws_;
};

}  // namespace

void SANDWICH_KERNEL(const Batch& batch, const Flows& flows, std::int64_t first, int runs,
                     const std::atomic<bool>& stopped) {
  const auto block = std::make_unique<Block>(batch, first, runs);  // Large for a thread's stack.
  for (int day = 0; day < batch.days && !stopped; ++day) block->simulate_day(day, flows);
}

}  // namespace sandwich
