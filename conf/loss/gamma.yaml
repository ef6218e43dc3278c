# For positive sizes, with a log link.
kind: gamma
