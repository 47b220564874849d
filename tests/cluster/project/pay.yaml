lattice: 1
name: pay
input:
  type: object
  required: [n]
  properties:
    n: {type: integer}
    note: {type: string, maxLength: 100, default: ""}
nodes:
  look: {op: TOOL_CALL, tool: look, args: {n: $in.n, note: $in.note}, retry: {attempts: 1}, out: $vars.n}
  pay: {op: TOOL_CALL, tool: pay, args: {n: $vars.n}, out: $vars.receipt}
edges:
  - {from: look, to: pay}
output: $vars.receipt
