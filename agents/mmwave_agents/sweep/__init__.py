"""Agents for the sweep task."""
