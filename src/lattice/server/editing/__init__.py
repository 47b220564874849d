"""Workflow files as the Studio edits them: blocks and text are two views of one file.

`blocks` turns an edit into new data, and `rewriting` changes only the text that differs. Nothing is
kept between requests: the page holds the text, and sends it with each edit.
"""
