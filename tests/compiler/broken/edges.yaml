lattice: 1
name: edges
nodes:
  kind: {op: LLM_CLASSIFY, labels: [refund, other, other], out: $vars.kind}
  route: {op: SWITCH, value: $vars.kind, after: kind, out: $vars.route}
  a: {op: PACK, value: 1}
  b: {op: PACK, value: 2, after: a}
  c: {op: PACK, value: 3}
  d: {op: PACK, value: 4}
  e: {op: PACK, value: 5}
edges:
  - {from: route, to: a, case: refnd}
  - {from: route, to: c, case: other, default: true}
  - {from: a, to: b, when: $in.urgent}
  - {from: a, to: c, case: 1}
  - {from: b, to: c, outcome: unsure}
  - {from: c, to: d}
  - {from: d, to: e}
  - {from: e, to: c}
output: null
