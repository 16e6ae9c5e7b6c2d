"""The probe and the estimates that both TAFE training and alignment use."""
