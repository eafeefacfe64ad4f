"""From a file and its costs to typed, priced and labelled rows."""
