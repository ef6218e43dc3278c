defaults:
  - task: fit
  - data: synthetic
  - basis: additive
  - basis/family: null  # for additive and tensor; splines unless you choose
  - loss: auto
  - penalty: auto
  - solver: auto
  - evaluation: auto
  - engine: auto
  - _self_
  - experiment: null
  - override hydra/hydra_logging: disabled
  - override hydra/job_logging: disabled

constraints: {}  # an input's name: increasing, decreasing, convex or concave
intercept: true
seed: 0

report: text  # or json: one object for each run
rank_by: null  # the metric that ranks a sweep; by default the loss's own
resume: false  # true skips the jobs that finished before
name: null  # of the run; by default, from the basis and the loss

tracking:
  dir: runs  # each run's files, and the MLflow store
  uri: null  # an MLflow server to log to instead; by default MLFLOW_TRACKING_URI
  experiment: null  # by default MLFLOW_EXPERIMENT_NAME, or modelspec

hydra:
  output_subdir: null
