"""The head for the fields of documents: it ranks typed candidates by the layout around them."""
