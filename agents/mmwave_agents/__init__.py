"""Agents for the mmwave-gym environments."""
