"""What a user does, written once for the docks, the command line and the API."""
