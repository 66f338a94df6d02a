"""Other ways to detect spines, trained and scored like the plugin's own networks."""
