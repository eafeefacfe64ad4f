"""The scikit-learn faces of the search."""
