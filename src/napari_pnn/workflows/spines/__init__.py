"""From spine points to published numbers: dendrites, shapes, days, tables and the report."""
