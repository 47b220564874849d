"""A contextual bandit in NumPy: reward models, policies, and the features of a task."""
