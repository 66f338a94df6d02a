"""Following the spines of one dendrite over several days."""
