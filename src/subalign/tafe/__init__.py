"""The target-aware feature extractor: networks, training and feature extraction."""
