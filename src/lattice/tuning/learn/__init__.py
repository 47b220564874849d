"""`lattice learn`: adds people's and better models' answers to the examples files."""
