"""Why a learner errs (`analysis`), and where to measure next (`suggestion`)."""
