# Send to MLflow the runs that could not be logged.
kind: log
folder: null  # or one run's or one sweep's folder, to send just that
