"""The invoice example on files that it has not seen."""
