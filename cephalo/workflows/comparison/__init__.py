"""Two time points: their superimposition, and what changed."""
