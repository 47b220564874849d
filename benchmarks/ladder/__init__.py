"""The ladder beside Instructor and schema-constrained decoding."""
