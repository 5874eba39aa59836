"""Superseded by `bids_app.older`."""


def take_inventory(analysis: object) -> None:
    """`bids_app.older.archive` lists the files of an earlier release."""
