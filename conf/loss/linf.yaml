# The largest error: the best worst case, and the best under bounded noise.
kind: linf
