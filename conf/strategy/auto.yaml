# The default way to search the cost ratio t under task=fmeasure.
name: auto
