lattice: 1
name: commas
nodes:
  a: {op: PACK, value: 1, checks: [min($in.a, $in.b) > 0], out: $vars.a}
  b: {op: HUMAN, ask: Refund this, or not}
edges:
  - {from: a, to: b, when: $vars.a > max($in.a, $in.b)}
output: $vars.c
