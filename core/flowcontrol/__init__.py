"""API Priority and Fairness: which priority level the API server gives a request, and that level's seats."""
