lattice: 1
name: sort
input:
  type: object
  required: [n]
  properties:
    n: {type: integer}
    note: {type: string, maxLength: 100, default: ""}
nodes:
  sort:
    op: LLM_CLASSIFY
    input: "Please refund order {{ $in.n }}."
    labels: [refund, other]
    out: $vars.label
output: $vars.label
