"""ML after the ABM: the three heads, pretrained for epidemics and as general estimators."""
