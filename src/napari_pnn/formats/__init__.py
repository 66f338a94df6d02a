"""Images and label files in, tables out."""
