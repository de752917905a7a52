"""Antennas, propagation, noise and 5G NR timing."""
