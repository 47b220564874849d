"""`lattice eval`: scores trials, and shows the figures as JSON, as text and as a page."""
