# Your own table: give dataset.path, and dataset.target unless the label is the last column.
path: null
