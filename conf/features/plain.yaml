# The columns as they are, with nothing generated.
name: plain
