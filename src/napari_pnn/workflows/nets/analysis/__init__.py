"""The whole analysis of nets: animals classified, groups compared, and the report."""
