"""The probe, neighbours, clusters and class shares: for TAFE training and for alignment."""
