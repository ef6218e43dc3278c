# Sines and cosines.
kind: trigonometric
degree: 3  # or auto, or one for each input by name
period: 6.283185307179586  # 2π, in your units; a date's unit is the year; auto finds a season
tolerance: null  # with degree=auto: the largest error to allow
