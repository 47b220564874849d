"""What can be done with runs and batches: start, answer, recover, fork, replay and export."""
