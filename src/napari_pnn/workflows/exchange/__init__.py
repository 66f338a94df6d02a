"""Labels in, and tables and pictures out."""
