"""Teaching, choosing and checking a model, be it for spines or nets."""
