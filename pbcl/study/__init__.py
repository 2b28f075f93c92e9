"""Profiles, arms, run folders and their tables."""
