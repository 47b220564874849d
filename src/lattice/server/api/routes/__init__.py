"""One router a file. A route parses its request, calls the runtime and shapes the answer."""
