"""The Teach page's work: a folder of ordinary files, and the head that is refitted from them."""
