"""Finds what a journal holds about one customer, and erases it. The ledger stays.

Finding changes nothing, and reads a page at a time. Erasing may be interrupted and begun again.
"""
