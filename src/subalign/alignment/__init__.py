"""The align step: alignment, self-training, and the label-free choice among them."""
