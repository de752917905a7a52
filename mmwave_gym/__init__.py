"""Gymnasium environments for mmWave beam management."""
