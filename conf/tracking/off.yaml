# No MLflow. The run folder still holds the study, the model and the report.
enabled: false
