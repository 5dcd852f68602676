"""The exact engine. `engine` is its front door, and each module uses only those after it:

prediction      many posteriors, where one sweep would be too large
gaps            cases that lack only a few values
single, many    the evidence of one case, or of many, to a query and its answers
circuits        a plan with numbers in it
queries         a query to its plan; plans and circuits kept for reuse
reduction       factors to smaller ones, by their zeros and repeats
factors         distributions to factors
slicing         runs a plan for each state of a cutset, where memory is short
contraction     runs a plan forward, and backward for derivatives
planning        elimination orders to a tree of pairwise contractions
ordering        elimination orders
arithmetic      what "multiply" and "add" mean
"""
