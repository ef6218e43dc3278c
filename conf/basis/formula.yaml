# Your own law. Names that are not columns are parameters, and need no starting values.
kind: formula
inputs: null  # by default, the columns that it names
expression: ???  # such as Vm*conc/(K+conc)
start: {}  # by a parameter's name
bounds: {}  # such as {K: [0, null]}
by: null  # a category, each of whose levels gets its own parameters
shared: []  # the parameters that all those levels have in common
