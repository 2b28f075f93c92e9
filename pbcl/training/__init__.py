"""From pairs to a trained model and its logits."""
