"""A reader for each format of volume file."""
