# MLFLOW_TRACKING_URI if it is set, or else a local store that all your runs share.
enabled: true
