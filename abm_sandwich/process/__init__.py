"""The stochastic process of banks and forecasts: how an outbreak advances and is observed."""
