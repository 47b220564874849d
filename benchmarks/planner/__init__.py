"""The planner on a real model."""
