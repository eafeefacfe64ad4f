# A short table of conditions with whole points, taught by a stronger model.
name: scorecard
