"""What the text, the plots and the page of a run have in common."""
