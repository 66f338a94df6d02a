"""The open study, jobs, keys, blinding, layers and shared widgets. Imports no feature."""
