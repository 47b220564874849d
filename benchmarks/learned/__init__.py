"""The learned tier's accuracy, guarantee and drift warning."""
