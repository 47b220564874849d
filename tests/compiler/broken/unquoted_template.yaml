lattice: 1
name: unquoted_template
nodes:
  a:
    op: HUMAN
    ask: {{ $in.name }} wants a refund
output: null
