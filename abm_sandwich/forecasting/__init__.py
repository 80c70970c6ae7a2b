"""Forward simulation, forecast tables and their scores."""
