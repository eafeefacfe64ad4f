# The columns, and features generated from prose, dates, arithmetic and categories.
name: generated
