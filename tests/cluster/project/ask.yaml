lattice: 1
name: ask
input:
  type: object
  required: [n]
  properties:
    n: {type: integer}
    note: {type: string, maxLength: 100, default: ""}
nodes:
  ask: {op: HUMAN, ask: "Pay {{ $in.n }}? {{ $in.note }}", timeout: 1h, out: $vars.answer}
  pay: {op: TOOL_CALL, tool: pay, args: {n: $in.n}, out: $vars.receipt}
edges:
  - {from: ask, to: pay, when: $vars.answer.approved}
output: $vars.receipt ?? null
