"""Detecting and reviewing points, be they spines or nets."""
