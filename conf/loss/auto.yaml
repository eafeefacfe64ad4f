# Search across cross-entropy and the Bregman loss.
name: auto
