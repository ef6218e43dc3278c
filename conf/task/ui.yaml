# The MLflow UI, opened on the runs table.
kind: ui
port: 5000  # 0 takes any free port
