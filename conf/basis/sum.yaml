# Named bases, added up. For example:
#   terms:
#     trend:  {kind: additive, inputs: [year], family: {kind: polynomial, degree: 2}}
#     season: {kind: additive, inputs: [year], family: {kind: trigonometric, degree: 2, period: 1}}
kind: sum
inputs: null  # by default, all
terms: ???
