"""The whole sandwich, and replays of it."""
