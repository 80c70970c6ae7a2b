"""Contacts between age groups, by setting."""
