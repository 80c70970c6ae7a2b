"""Contacts that drift, jump and respond to an outbreak's growth."""

import numpy as np

from abm_sandwich.model.constants import Behaviour
from abm_sandwich.model.parameters import community_size
from abm_sandwich.process.random_numbers import RandomNumbers
from abm_sandwich.process.state import Array, State, reproduction_number

_DAYS = np.arange(1.0, 8)[:, None]


def next_week(law: Behaviour, state: State, random: RandomNumbers, season: Array | float) -> Array:
    """Simulate the next week's contact rates (7, runs).

    With Rt as it is in this `season`, G the generation time, s = √(G ÷ reference days) and z a
    standard normal, log contacts change in a straight line by

        drift·s·z − min(adaptation·drift, max pull)·log Rt − ln 2 · departure ÷ half-life,

    where the departure is that of log contacts from their usual level. With the weekly chance
    jumpiness·drift they also jump, by jump size·s·z. While Rt > 1 people respond at the daily rate
    caution·drift·log Rt ÷ G, and then cut log contacts by a share of log Rt. So where `drift` is 0,
    the epidemic is a textbook one.
    """
    values, contact_rate = state.parameters, state.contact_rate
    drift, generation = values["drift"], values["infectious_days"] + values["latent_days"]
    scale = np.sqrt(generation / law.reference_days)
    rt = reproduction_number(contact_rate * season, state.susceptible, values)
    log_rt = np.log(np.maximum(rt, np.exp(-law.max_response)))
    drift_step, jump = random["sizes"].normal(2)
    jump_draw, wait_draw, strength = random["events"].uniform(3)

    pull = np.minimum(values["adaptation"] * drift, law.max_pull)
    slope = drift * scale * drift_step - pull * np.minimum(log_rt, law.max_response)
    if law.half_life_weeks or law.recurrent_half_life_weeks:
        slope -= _undone(law, state)
    change = _DAYS * (slope / 7)

    jump_chance = np.minimum(values["jumpiness"] * drift, law.max_jump_chance)
    runs = np.flatnonzero(jump_draw < jump_chance)
    day = 7 * jump_draw[runs] / jump_chance[runs]
    change[:, runs] += law.jump_size * scale[runs] * jump[runs] * (day < _DAYS)

    hazard = np.minimum(values["caution"] * drift, law.max_caution) * log_rt / generation
    wait = -np.log(wait_draw)
    runs = np.flatnonzero(wait < 7 * hazard)
    least, most = law.response_share
    response = log_rt[runs] * (least + (most - least) * strength[runs])
    change[:, runs] -= response * (wait[runs] / hazard[runs] < _DAYS)

    # Without a ceiling, contacts would rise for ever after an outbreak has burnt out.
    ceiling = law.max_R0 * values["recovery_rate"] / values["transmission_rate"]
    ceiling = np.minimum(np.maximum(ceiling, contact_rate), community_size(values))
    contacts = np.exp(change, out=change)
    contacts *= contact_rate
    return np.minimum(contacts, ceiling, out=contacts)


def _undone(law: Behaviour, state: State) -> Array:
    """Compute how much of the change in log contacts so far is undone in a week."""
    values = state.parameters
    recurrent = law.recurrent_half_life_weeks or law.half_life_weeks
    weeks = np.where(values["waning"] > 0, recurrent, law.half_life_weeks or np.inf)
    usual = values.get("usual_contact_rate", values["contact_rate"])
    return np.log(state.contact_rate / usual) * np.log(2) / weeks
