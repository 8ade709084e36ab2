"""Reading: from the bytes of a file to typed rows, and notes on whatever had to be assumed."""
