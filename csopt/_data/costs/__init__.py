"""The prices of decisions, in every form that users give them."""
