defaults:
  - override hydra/sweeper: csopt

C: 1.0
scale: true
t: 0.5

hydra:
  sweeper:
    direction: maximize
