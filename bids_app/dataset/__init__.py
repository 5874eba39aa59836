"""Finding the files of a BIDS dataset."""
