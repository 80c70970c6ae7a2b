"""Forecast files, scores, backtests, corrections of other models, and hubs."""
