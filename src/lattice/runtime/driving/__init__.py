"""The engine and its live driver, which performs effects and journals them."""
