"""Games over the regions of a picture."""
