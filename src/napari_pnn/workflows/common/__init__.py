"""What every workflow shares: batches, the output folder, columns and provenance."""
