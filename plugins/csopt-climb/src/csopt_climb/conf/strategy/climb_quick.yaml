name: climb
max_fits: 5
