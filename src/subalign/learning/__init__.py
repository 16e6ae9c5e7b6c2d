"""Losses and estimates that both TAFE training and alignment use."""
