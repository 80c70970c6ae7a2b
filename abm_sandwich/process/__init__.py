"""The one law: how an outbreak advances, and how it is observed."""
