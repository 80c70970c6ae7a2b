"""What is simulated: dynamics, priors, reporting and interventions."""

from abm_sandwich.model import kinds as kinds  # tells `Model` of its subclasses
