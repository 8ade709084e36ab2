"""Edit an .xlsx package as text, so that whatever is not edited keeps its bytes."""
