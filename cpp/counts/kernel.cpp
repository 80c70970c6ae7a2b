#include "counts/kernel.hpp"

#include <memory>

#include "counts/binomial.hpp"
#include "counts/infection.hpp"
#include "counts/mixing.hpp"

namespace sandwich {
namespace {

// Each day, each kind of decision has its own place in a run's stream. A scenario therefore has
// the same random numbers as its baseline, however far the two have drifted apart.
enum Decision { kInfection, kRecovery, kOnset, kWaning, kDecisions };

// Three decisions fill a day of the stream, which stored banks rely on. Waning lies far from them.
constexpr std::uint64_t position_of(Decision decision, std::uint64_t day) {
  return kPositionsADraw * (3 * day + (decision == kWaning ? std::uint64_t{1} << 40 : +decision));
}

// As many runs as there are lanes.
struct Epidemics {
  Real susceptible, exposed, infectious;
  Real population, contact_rate, resistance, recovery_rate, incubation_days, importation;
  Real waning, at_risk;  // `at_risk` people are all but the lifelong immune.
  Real risk;             // A susceptible's probability of infection today.
  Real late_onsets;      // Today's, of those infected before.
  Real per_person;       // 1 / population, with mixing.
  Word stream;
};

// Some epidemics, group by group. Each group starts a new register.
class Block {
 public:
  Block(const Batch& batch, std::int64_t first, int epidemics)
      : batch_(batch),
        groups_(batch.mixing.groups),
        size_(epidemics),
        padded_((epidemics + kLanes - 1) / kLanes * kLanes),
        runs_(groups_ * padded_) {
    // Lanes past a group's end repeat its last run.
    for (int group = 0; group < groups_; ++group) {
      const std::int64_t start = batch.run_of(first, group);
      for (int i = 0; i < padded_; ++i) {
        run_at_[group * padded_ + i] = start + (i < size_ ? i : size_ - 1);
      }
    }
    for (int at = 0; at < runs_; at += kLanes) {
      Epidemics& e = epidemics_[at / kLanes];
      e.population = read(batch.population, at);
      if (batch.mixing) e.per_person = 1 / e.population;
      e.exposed = read(batch.exposed, at);
      e.infectious = read(batch.infectious, at);
      e.susceptible = e.population - e.exposed - e.infectious - read(batch.recovered, at);
      e.contact_rate = read(batch.contact_rate, at);
      const Real transmission_rate = read(batch.transmission_rate, at);
      e.resistance = (1 - transmission_rate) / absolute(transmission_rate);  // Also for -0.0.
      e.recovery_rate = read(batch.recovery_rate, at);
      if (batch.incubation_days) e.incubation_days = read(batch.incubation_days, at);
      if (batch.waning) {
        e.waning = read(batch.waning, at);
        e.at_risk = e.population - read(batch.lifelong, at);
      }
      e.importation = read(batch.importation, at);
      std::uint64_t streams[kLanes];
      for (int lane = 0; lane < kLanes; ++lane) {
        streams[lane] = batch.stream(run_at_[at + lane]);
      }
      e.stream = load_lanes<Word>(streams);
    }
  }

  void simulate_day(int day, const Flows& flows) {
    assess_risk(day);
    request_draws(day);
    draws_.draw();
    if (batch_.incubation_days) draw_early_onsets(day);
    move_people();
    write(kInfection, day, flows, flows.infections);
    write(kRecovery, day, flows, flows.recoveries);
    if (batch_.incubation_days) write(kOnset, day, flows, flows.onsets);
    if (batch_.waning) write(kWaning, day, flows, flows.waned);
  }

 private:
  static int slot(Decision decision, int at) { return decision * kBlockRuns + at; }

  Real read(const PerRun<double>& values, int at, int day = 0) const {
    if (values.run_stride == 0) return all_lanes(values(0, day));
    double lanes[kLanes];
    for (int lane = 0; lane < kLanes; ++lane) lanes[lane] = values(run_at_[at + lane], day);
    return load_lanes<Real>(lanes);
  }

  void assess_risk(int day) {
    for (int at = 0; at < runs_; at += kLanes) {
      Epidemics& e = epidemics_[at / kLanes];
      const Real contacts = e.contact_rate * read(batch_.contact_multiplier, at, day);
      const Real local = batch_.mixing ? risk_from_groups(at, contacts)
                                       : infection_probability(
                                             e.infectious, contacts / e.population, e.resistance);
      e.risk = local + (1 - local) * e.importation;
    }
  }

  Real risk_from_groups(int at, Real scale) const {
    Real infectious[kMostGroups], meeting[kMostGroups];
    const int own = at / padded_, first = at % padded_;
    for (int group = 0; group < groups_; ++group) {
      const Epidemics& met = epidemics_[(first + group * padded_) / kLanes];
      infectious[group] = met.infectious;
      meeting[group] = smaller(scale * batch_.mixing(own, group) * met.per_person, all_lanes(1));
    }
    return infection_by_groups(groups_, infectious, meeting, epidemics_[at / kLanes].resistance);
  }

  void request(Decision decision, int at, int day, Real trials, Real chance) {
    const std::uint64_t skip = kStreamStep * position_of(decision, batch_.days_before + day);
    draws_.request(slot(decision, at), trials, chance, epidemics_[at / kLanes].stream + skip);
  }

  Real drawn(Decision decision, int at) const {
    return load_lanes<Real>(draws_.results(slot(decision, at)));
  }

  void request_draws(int day) {
    for (int at = 0; at < runs_; at += kLanes) {
      const Epidemics& e = epidemics_[at / kLanes];
      request(kInfection, at, day, e.susceptible, e.risk);
      request(kRecovery, at, day, e.infectious, e.recovery_rate);
      if (batch_.incubation_days) {
        const Real days = select(e.incubation_days > 1, e.incubation_days, all_lanes(1));
        request(kOnset, at, day, e.exposed, 1 / days);
      }
      if (batch_.waning) {
        request(kWaning, at, day, e.at_risk - e.susceptible - e.exposed - e.infectious, e.waning);
      }
    }
  }

  // With under a day of incubation, some of today's infected are infectious at once. All who were
  // exposed are too, so the onsets' place in the stream is still unused.
  void draw_early_onsets(int day) {
    for (int at = 0; at < runs_; at += kLanes) {
      Epidemics& e = epidemics_[at / kLanes];
      e.late_onsets = drawn(kOnset, at);
      request(kOnset, at, day, drawn(kInfection, at), 1 - smaller(e.incubation_days, all_lanes(1)));
    }
    draws_.draw();
    for (int at = 0; at < runs_; at += kLanes) {
      const Real onsets = epidemics_[at / kLanes].late_onsets + drawn(kOnset, at);
      store(draws_.results(slot(kOnset, at)), onsets);
    }
  }

  void move_people() {
    for (int at = 0; at < runs_; at += kLanes) {
      Epidemics& e = epidemics_[at / kLanes];
      const Real infections = drawn(kInfection, at);
      const Real onsets = batch_.incubation_days ? drawn(kOnset, at) : infections;
      e.susceptible -= infections;
      if (batch_.waning) e.susceptible += drawn(kWaning, at);
      e.exposed += infections - onsets;
      e.infectious += onsets - drawn(kRecovery, at);
    }
  }

  void write(Decision decision, int day, const Flows& flows, std::int32_t* series) const {
    const std::int64_t stride = flows.run_stride, size = size_;
    for (int start = 0; start < runs_; start += padded_) {
      const double* counts = draws_.results(slot(decision, start));
      std::int32_t* column = series + flows.at(run_at_[start], day);
      for (std::int64_t i = 0; i < size; ++i) {
        column[i * stride] = static_cast<std::int32_t>(counts[i]);
      }
    }
  }

  const Batch batch_;
  const int groups_;
  const int size_, padded_;  // The epidemics, and the lanes that a group takes.
  const int runs_;           // The lanes in all.
  std::int64_t run_at_[kBlockRuns];
  Epidemics epidemics_[kBlockRuns / kLanes];
  BinomialDraws<kDecisions * kBlockRuns> draws_;
};

}  // namespace

SANDWICH_INLINE_CALLS void SANDWICH_KERNEL(const Batch& batch, const Flows& flows,
                                           std::int64_t first, int epidemics,
                                           const std::atomic<bool>& stopped) {
  // It is large for a thread's stack.
  const auto block = std::make_unique<Block>(batch, first, epidemics);
  for (int day = 0; day < batch.days && !stopped; ++day) block->simulate_day(day, flows);
}

}  // namespace sandwich
