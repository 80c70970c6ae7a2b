"""Read, score and correct forecasts, replay past dates, and submit to hubs."""
