# Any problem, through cvxpy and Clarabel.
kind: cvxpy
