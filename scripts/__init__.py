"""Steps in the making of the shipped weights. The package does not include them."""
