"""Teaching a model a study's corrections, and measuring how well any model does on them."""
