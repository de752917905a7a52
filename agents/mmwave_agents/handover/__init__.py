"""Agents for the handover task."""
