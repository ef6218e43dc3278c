# A support vector classifier.
kind: hinge
