lattice: 1
name: comma_in_list
nodes:
  a: {op: PACK, value: x, out: $vars.a}
  b: {op: PACK, value: 2}
edges:
  - {from: a, to: b, when: $vars.a in ["x", "y"]}
output: null
