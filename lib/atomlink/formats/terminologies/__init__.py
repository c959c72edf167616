"""Terminologies in their makers' own formats."""
