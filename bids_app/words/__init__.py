"""Reading words, and finding which run heard which."""
