"""The recipe of the training set and the street validation set: see `__main__`."""
