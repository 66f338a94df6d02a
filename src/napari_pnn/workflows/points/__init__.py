"""Proposing and correcting points, be they spines or nets."""
