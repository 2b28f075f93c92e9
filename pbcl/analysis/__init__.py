"""Everything that is computed from Predictions. Nothing here needs torch."""
