"""From spine points to published numbers: dendrites, measures, tables and the report."""
