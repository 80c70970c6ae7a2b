"""Hold observed counts: one series, many locations, and their earlier versions."""
