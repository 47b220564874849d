"""Reads mail, PDFs, scans, Word files, web pages and e-invoices into text and fields."""
