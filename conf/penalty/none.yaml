# No penalty.
kind: none
