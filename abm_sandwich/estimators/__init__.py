"""The three heads as scikit-learn estimators. They know nothing of epidemics."""
