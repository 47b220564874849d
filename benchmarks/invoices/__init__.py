"""The fields of real receipts and invoices, and the line items of generated ones."""
