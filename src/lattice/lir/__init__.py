"""The program format, and what every layer shares: values, schemas, diagnostics, errors."""
