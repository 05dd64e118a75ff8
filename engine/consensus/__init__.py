"""From several experts' readings to one label, or to none."""
