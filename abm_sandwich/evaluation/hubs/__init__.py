"""Hubverse hubs: their rules, their data, and whole submissions."""
