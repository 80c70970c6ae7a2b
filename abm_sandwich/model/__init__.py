"""What is simulated: dynamics, priors, reporting and interventions."""
