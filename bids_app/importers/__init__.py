"""Importers, which turn eye-tracking exports into a BIDS derivative dataset."""
