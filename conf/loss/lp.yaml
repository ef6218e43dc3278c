# The sum of |r|^p.
kind: lp
p: 1.5  # 1 or more
