"""Contacts that drift, jump and respond to an outbreak's growth."""

import numpy as np

from abm_sandwich.model.constants import Behaviour
from abm_sandwich.process.random_numbers import RandomNumbers
from abm_sandwich.process.state import Array, State, reproduction_number

_DAYS = np.arange(1.0, 8)[:, None]


def next_week(law: Behaviour, state: State, random: RandomNumbers) -> Array:
    """Simulate the next week's contact rates (7, runs).

    Log contacts follow a straight line, whose slope is a random drift less a pull towards Rt = 1.
    On a random day they may jump, and while cases grow they may drop in response. Every change is
    scaled by `drift`, so where that is 0 the epidemic is a textbook one.
    """
    values, contact_rate = state.parameters, state.contact_rate
    drift, generation = values["drift"], values["infectious_days"] + values["latent_days"]
    scale = np.sqrt(generation / law.reference_days)
    rt = reproduction_number(contact_rate, state.susceptible, values)
    log_rt = np.log(np.maximum(rt, np.exp(-law.max_response)))
    drift_step, jump = random["sizes"].normal(2)
    jump_draw, wait_draw, strength = random["events"].uniform(3)

    pull = np.minimum(values["adaptation"] * drift, law.max_pull)
    slope = drift * scale * drift_step - pull * np.minimum(log_rt, law.max_response)
    if law.half_life_weeks:
        slope -= np.log(contact_rate / values["contact_rate"]) * np.log(2) / law.half_life_weeks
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
    ceiling = np.minimum(np.maximum(ceiling, contact_rate), values["population"])
    contacts = np.exp(change, out=change)
    contacts *= contact_rate
    return np.minimum(contacts, ceiling, out=contacts)
