# Search across the built-in backends that suit the task.
name: auto
