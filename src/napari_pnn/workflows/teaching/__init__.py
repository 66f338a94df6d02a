"""Teaching a model a study's corrections, and measuring how well any model does on them.

Nothing here imports torch until it runs a model.
"""
