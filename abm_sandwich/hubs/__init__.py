"""Read a hubverse hub's rules and data, and write and check whole submissions."""
