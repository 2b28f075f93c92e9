"""Speed and coverage, measured beside peers."""
