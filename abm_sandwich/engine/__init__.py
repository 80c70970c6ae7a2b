"""The compiled engines, and the only importer of the compiled core."""
