"""What is published about some diseases, as ranges of the model's parameters.

In the model the serial interval is the latent plus the infectious period, and with growth it fixes
Rt. Each pair of ranges is centred on the published serial interval in its comment. The latent
period is shorter than the incubation period wherever people infect before they feel ill.
"""

from abm_sandwich.errors import InputError
from abm_sandwich.model.parameters import Range

DISEASES: dict[str, dict[str, Range]] = {
    # 2.2 to 3.6 days: Vink et al. 2014, Am J Epidemiol 180:865; Cowling et al. 2009.
    "flu": {"latent_days": (0.5, 1.5), "infectious_days": (1.5, 2.5)},
    # 4.7 to 5.2 days in 2020: Nishiura et al. 2020; Alene et al. 2021.
    "covid": {"latent_days": (1.5, 3), "infectious_days": (2, 4)},
    # 7.5 days: Vink et al.
    "rsv": {"latent_days": (2.5, 4.5), "infectious_days": (3, 5)},
    # 11.7 days: Vink et al. R0 and the infectious period: doi:10.1186/1742-4682-6-11.
    "measles": {"latent_days": (4, 9), "infectious_days": (5, 7.5), "R0": (12, 18)},
    # 22.8 days: Vink et al. R0 as for measles.
    "pertussis": {"latent_days": (7, 10), "infectious_days": (12, 17), "R0": (10, 18)},
    # 5.6 to 17.5 days: Guo et al. 2022; Madewell et al. 2022; Marziano et al. 2024.
    "mpox": {"latent_days": (3, 8.5), "infectious_days": (2.5, 9)},
    # Incubation takes 6 days in people and 6.5 to 15 in mosquitoes: Chan and Johansson 2012.
    "dengue": {"latent_days": (10, 14), "infectious_days": (2.5, 7)},
    # 12.4 to 15.5 days: doi:10.1056/NEJMc1414992; Eichner et al. 2011. R0 as for measles.
    "ebola": {"latent_days": (7, 10), "infectious_days": (4, 7), "R0": (1.3, 3.1)},
}
_OTHER_NAMES = {"influenza": "flu", "covid19": "covid", "whoopingcough": "pertussis"}


def disease_name(given: str) -> str:
    """Return the key of `DISEASES` that `given` names, in any letter case."""
    letters = "".join(filter(str.isalnum, str(given))).casefold()
    name = _OTHER_NAMES.get(letters, letters)
    if name not in DISEASES:
        raise InputError(
            f"disease must be one of {', '.join(DISEASES)}; got {given!r}. For another, give "
            "--latent-days and --infectious-days (latent_days= and infectious_days= in Python)."
        )
    return name
