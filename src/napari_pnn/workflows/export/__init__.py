"""Tables and pictures for other programs. Reads what the analyses make, and computes nothing."""
