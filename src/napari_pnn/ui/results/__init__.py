"""The Results page that spines and nets share."""
