"""The layers that show a study. Each follows the workspace and holds no truth."""
