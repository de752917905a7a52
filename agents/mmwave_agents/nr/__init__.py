"""Agents and scores for handover under NR procedures."""
