#include "agents/engine.hpp"

#include "agents/epiworld.hpp"
#include "streams.hpp"

namespace sandwich {
namespace {

using Model = epiworld::Model<>;

constexpr int kSusceptible = 0;
constexpr int kExposed = 1;  // In SEIR. Every model's last two states are infectious and recovered.

enum class Immunity : char { none, waning, lifelong };

// One epidemic on a model of its own, so that nothing carries over to the next.
class Epidemic {
 public:
  // The run of an epidemic's first group has the epidemic's number.
  Epidemic(const Batch& batch, const std::optional<Network>& network, std::int64_t number)
      : batch_(batch),
        run_(number),
        groups_(lay_out_groups()),
        scaled_name_(network ? "Transmission rate" : "Contact rate"),
        unscaled_rate_(network ? batch.transmission_rate(run_) : batch.contact_rate(run_)),
        model_(network        ? network_model(*network)
               : batch.mixing ? mixing_model()
                              : connected_model()) {}

  void simulate(const Flows& flows, const std::atomic<bool>& stopped) {
    for (const Group& group : groups_) {
      for (std::int32_t* series : {flows.infections, flows.onsets, flows.recoveries, flows.waned}) {
        for (int day = 0; series && day < batch_.days; ++day) series[flows.at(group.run, day)] = 0;
      }
    }
    model_->get_virus(0).set_distribution([this](auto&, Model*) { place_first_cases(); });
    add_first_event([&](Model*) {
      import_infections();
      end_short_incubations();
      record_flows(flows);
      if (batch_.waning) wane(flows);
      if (stopped || is_over()) {
        model_->set_ndays(model_->today());
      } else {
        set_rate_after(model_->today());
      }
    });
    set_rate_after(0);
    model_->verbose_off();
    model_->get_rand_endgine()->seed(batch_.stream(run_) + batch_.days_before);
    model_->run(batch_.days);
  }

  // The means of epiworld's reproductive number and generation time, in one pass over its
  // transmissions. Its own get_generation_time takes quadratic time.
  void summarise(const AgentSeries& series) const {
    std::vector<int> day, source, target, virus, source_day;
    const int susceptible = groups_[0].totals[kSusceptible];
    if (first_cases() > 0 || susceptible + batch_.recovered(run_) < model_->size()) {
      // It indexes an empty vector if nobody was ever infected.
      model_->get_db().get_transmissions(day, source, target, virus, source_day);
    }
    struct Cohort {
      double cases = 0, offspring = 0, spreaders = 0, days_waited = 0;
    };
    std::vector<Cohort> cohorts(batch_.days + 1);
    std::vector<bool> has_spread(model_->size());
    for (std::size_t i = 0; i < day.size(); ++i) {
      ++cohorts[day[i]].cases;
      if (source[i] < 0) continue;
      Cohort& cohort = cohorts[source_day[i]];
      ++cohort.offspring;
      if (has_spread[source[i]]) continue;
      has_spread[source[i]] = true;
      ++cohort.spreaders;
      cohort.days_waited += day[i] - source_day[i];
    }
    const auto mean = [](double sum, double count) { return count > 0 ? sum / count : NAN; };
    for (int column = 0; column < batch_.days; ++column) {
      const Cohort& cohort = cohorts[column + 1];
      const std::int64_t at = run_ * batch_.days + column;
      series.reproduction_number[at] = mean(cohort.offspring, cohort.cases);
      series.generation_time[at] = mean(cohort.days_waited, cohort.spreaders);
    }
  }

 private:
  // The agents from `begin` up to `end`.
  struct Group {
    std::int64_t run;
    int begin, end;
    std::vector<int> totals;  // Agents in each state, at the end of the last recorded day.
  };

  std::vector<Group> lay_out_groups() const {
    std::vector<Group> groups;
    for (int group = 0, begin = 0; group < batch_.mixing.groups; ++group) {
      const std::int64_t run = batch_.run_of(run_, group);
      groups.push_back({run, begin, begin + static_cast<int>(batch_.population(run)), {}});
      begin = groups.back().end;
    }
    return groups;
  }

  std::int64_t run_of_agent(std::size_t id) const {
    const auto holds = [&](const Group& group) { return static_cast<int>(id) < group.end; };
    return std::find_if(groups_.begin(), groups_.end(), holds)->run;
  }

  int population() const { return groups_.back().end; }
  double first_cases() const { return batch_.exposed(run_) + batch_.infectious(run_); }
  int recovered_state() const { return static_cast<int>(model_->get_n_states()) - 1; }

  std::unique_ptr<Model> connected_model() const {
    const double transmission = batch_.transmission_rate(run_),
                 recovery = batch_.recovery_rate(run_);
    if (batch_.incubation_days) {
      return std::make_unique<epiworld::epimodels::ModelSEIRCONN<>>(
          "virus", population(), 0, unscaled_rate_, transmission,
          std::max(batch_.incubation_days(run_), 1.0), recovery);
    }
    return std::make_unique<epiworld::epimodels::ModelSIRCONN<>>(
        "virus", population(), 0, unscaled_rate_, transmission, recovery);
  }

  std::unique_ptr<Model> mixing_model() const {
    const double transmission = batch_.transmission_rate(run_),
                 recovery = batch_.recovery_rate(run_);
    std::unique_ptr<Model> model;
    if (batch_.incubation_days) {
      model = std::make_unique<epiworld::epimodels::ModelSEIRMixing<>>(
          "virus", population(), 0, transmission, std::max(batch_.incubation_days(run_), 1.0),
          recovery, contact_matrix(0));
    } else {
      model = std::make_unique<epiworld::epimodels::ModelSIRMixing<>>(
          "virus", population(), 0, transmission, recovery, contact_matrix(0));
    }
    for (const Group& group : groups_) {
      model->add_entity({"group", [&group](auto& entity, Model* owner) {
                           for (int id = group.begin; id < group.end; ++id) {
                             entity.add_agent(owner->get_agent(id), *owner);
                           }
                         }});
    }
    return model;
  }

  // Column by column, as epiworld stores it.
  std::vector<double> contact_matrix(int day) const {
    const int size = batch_.mixing.groups;
    std::vector<double> matrix(size * size);
    for (int i = 0; i < size; ++i) {
      const std::int64_t run = groups_[i].run;
      const double scale = batch_.contact_rate(run) * batch_.contact_multiplier(run, day);
      for (int g = 0; g < size; ++g) matrix[g * size + i] = scale * batch_.mixing(i, g);
    }
    return matrix;
  }

  std::unique_ptr<Model> network_model(const Network& network) const {
    auto model = std::make_unique<epiworld::epimodels::ModelSIR<>>("virus", 0, unscaled_rate_,
                                                                   batch_.recovery_rate(run_));
    model->agents_from_edgelist(network.sources, network.targets, population(), false);
    // Pushing from the infectious follows the roulette's law, with no limit on neighbours.
    model->set_transmission_mode(epiworld::TransmissionMode::push);
    model->queuing_off();
    return model;
  }

  // Models without a network end a day with an event that fixes the next day's contacts. It must
  // see the imported cases and the new contact rate, so it goes second.
  void add_first_event(const epiworld::GlobalFun<>& event) {
    if (model_->get_n_globalevents() == 0) return model_->add_globalevent(event);
    auto own_event = model_->get_globalevent(0);
    model_->rm_globalevent(0);
    model_->add_globalevent(event);
    model_->add_globalevent(own_event);
  }

  void place_first_cases() {
    if (batch_.waning) immunity_.assign(population(), Immunity::none);
    for (const Group& group : groups_) place_first_cases(group);
    model_->events_run();
    count_states();
  }

  // Puts exactly the given numbers of agents, picked at random, in each state.
  void place_first_cases(const Group& group) {
    std::vector<int> unpicked(group.end - group.begin);
    std::iota(unpicked.begin(), unpicked.end(), group.begin);
    const auto pick = [&]() -> auto& {
      const auto chosen = model_->runif_index(static_cast<std::uint32_t>(unpicked.size()));
      auto& agent = model_->get_agent(std::exchange(unpicked[chosen], unpicked.back()));
      unpicked.pop_back();
      return agent;
    };
    const auto& virus = model_->get_virus(0);
    const int recovered = recovered_state(), infectious = recovered - 1;
    const std::int64_t run = group.run;
    for (int i = 0; i < batch_.exposed(run); ++i) pick().set_virus(*model_, virus, kExposed);
    for (int i = 0; i < batch_.infectious(run); ++i) pick().set_virus(*model_, virus, infectious);
    for (int i = 0; i < batch_.recovered(run); ++i) {
      auto& agent = pick();
      agent.change_state(*model_, recovered);
      if (batch_.waning) {
        immunity_[agent.get_id()] =
            i < batch_.lifelong(run) ? Immunity::lifelong : Immunity::waning;
      }
    }
  }

  void count_states() {
    if (!batch_.mixing) return model_->get_db().get_today_total(nullptr, &groups_[0].totals);
    for (Group& group : groups_) {
      group.totals.assign(model_->get_n_states(), 0);
      for (int id = group.begin; id < group.end; ++id) {
        ++group.totals[model_->get_agent(id).get_state()];
      }
    }
  }

  bool has_importation() const {
    return std::any_of(groups_.begin(), groups_.end(),
                       [&](const Group& group) { return batch_.importation(group.run) > 0; });
  }

  void import_infections() {
    if (!has_importation()) return;
    for (const std::size_t id : model_->get_agents_in_state(kSusceptible)) {
      if (model_->runif() < batch_.importation(run_of_agent(id))) {
        model_->get_agent(id).set_virus(*model_, model_->get_virus(0));
      }
    }
    model_->events_run();
  }

  // epiworld's shortest incubation is a day, so all who are exposed now were infected today.
  void end_short_incubations() {
    if (!batch_.incubation_days || batch_.incubation_days(run_) >= 1) return;
    for (const std::size_t id : model_->get_agents_in_state(kExposed)) {
      if (model_->runif() >= batch_.incubation_days(run_)) {
        model_->get_agent(id).change_state(*model_, kExposed + 1);
      }
    }
    model_->events_run();
  }

  // Those who recovered today cannot lose their immunity until tomorrow.
  void wane(const Flows& flows) {
    for (const std::size_t id : model_->get_agents_in_state(recovered_state())) {
      if (immunity_[id] == Immunity::none) {
        immunity_[id] = Immunity::waning;
      } else if (immunity_[id] == Immunity::waning && model_->runif() < batch_.waning(run_)) {
        immunity_[id] = Immunity::none;
        model_->get_agent(id).change_state(*model_, kSusceptible);
        ++flows.waned[flows.at(run_of_agent(id), model_->today() - 1)];
      }
    }
    model_->events_run();
    count_states();
  }

  void record_flows(const Flows& flows) {
    const std::vector<Group> before = groups_;
    count_states();
    for (std::size_t g = 0; g < groups_.size(); ++g) {
      const auto gain = [&](int state) {
        return groups_[g].totals[state] - before[g].totals[state];
      };
      const std::int64_t at = flows.at(groups_[g].run, model_->today() - 1);
      flows.infections[at] = -gain(kSusceptible);
      flows.recoveries[at] = gain(recovered_state());
      if (flows.onsets) flows.onsets[at] = flows.infections[at] - gain(kExposed);
    }
  }

  bool is_over() const {
    int uninfected = 0;
    for (const Group& group : groups_)
      uninfected += group.totals[kSusceptible] + group.totals.back();
    const bool is_closed = !has_importation() && !batch_.waning;
    return model_->today() == batch_.days || (uninfected == population() && is_closed);
  }

  void set_rate_after(int day) {
    if (batch_.mixing) {
      group_tables.clear();
      dynamic_cast<epiworld::ContactMatrix&>(*model_).set_contact_matrix(contact_matrix(day));
    } else {
      model_->set_param(scaled_name_, unscaled_rate_ * batch_.contact_multiplier(run_, day));
    }
  }

  const Batch& batch_;
  const std::int64_t run_;
  std::vector<Group> groups_;
  // The parameter that the contact multiplier scales, without mixing.
  const char* const scaled_name_;
  const double unscaled_rate_;
  const std::unique_ptr<Model> model_;
  std::vector<Immunity> immunity_;  // Of each agent, where immunity wanes.
};

}  // namespace

void simulate_agents(const Batch& batch, const std::optional<Network>& network, const Flows& flows,
                     const std::optional<AgentSeries>& series, const Workers& workers) {
  share_runs(batch.epidemics(), 1, workers, [&](auto number, auto, const auto& stopped) {
    Epidemic epidemic(batch, network, number);
    epidemic.simulate(flows, stopped);
    if (series) epidemic.summarise(*series);
  });
}

}  // namespace sandwich
