"""Banks of simulated runs: filling, storage and clusters."""
