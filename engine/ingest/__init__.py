"""From the user's files to page images."""
