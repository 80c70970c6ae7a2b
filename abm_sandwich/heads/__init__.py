"""Learners that correct a mechanistic prediction."""
