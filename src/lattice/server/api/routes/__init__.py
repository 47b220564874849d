"""The API's routes. Each parses its request, calls the service and shapes the response."""
