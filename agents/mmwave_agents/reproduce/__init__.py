"""The papers' tables and figures, made anew."""
