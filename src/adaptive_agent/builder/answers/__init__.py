"""An answer in words: filling in its citations, and reading whether it says what the values say."""
