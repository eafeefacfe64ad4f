# Take the F-measure just reached as the next t.
name: dinkelbach
