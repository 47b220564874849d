"""Binds programs to models, tools and a journal, and drives them."""
