"""Video, and marking or hiding what was found."""
