"""Reading values from text: numbers, dates, quotes and their spans. It does no I/O."""
