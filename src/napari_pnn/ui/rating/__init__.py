"""The Blind rating dock."""
