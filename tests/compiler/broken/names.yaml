lattice: 1
name: names
input:
  type: object
  required: [text, lines]
  properties:
    text: {type: string}
    lines: {type: array, items: {type: object, properties: {amount: {type: number}}}}
nodes:
  small: {op: PACK, value: $in, pick: [text], out: $vars.small}
  dropped: {op: PACK, value: $vars.small.lines, after: small}
  misspelt:
    op: PACK
    after: small
    value:
      - $vars.smal
      - $in.txet
      - $in.lines.amount
      - $ctx.nodes.smol.outcome
      - $ctx.nodes.small.result
      - $ctx.index
      - $vars.dropped
      - $vars
      - $out.text
      - $USD
      - "{{ text }} and {{ upper($in.text) }} and {{ len($in.text, 2) }}"
  early: {op: PACK, value: $vars.small.text}
  backwards: {op: PACK, value: $vars.last}
  last: {op: PACK, value: 1, after: backwards, out: $vars.last}
  paths: {op: PACK, value: $in, pick: ["lines[*].amont", "lines[0]", text.size]}
output: null
