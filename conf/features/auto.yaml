# Search the feature steps that suit the table.
name: auto
