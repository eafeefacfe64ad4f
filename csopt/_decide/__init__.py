"""From probabilities to decisions, under a class balance, floors and limits."""
