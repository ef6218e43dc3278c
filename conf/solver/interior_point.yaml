# L1, quantile and hinge, on the rows near a pilot fit.
kind: interior_point
