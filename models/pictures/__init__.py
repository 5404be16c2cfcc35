"""From a file to the frames that a network sees: `decoding`, then `views`."""
