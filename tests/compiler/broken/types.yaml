lattice: 1
name: types
input:
  type: object
  required: [text, count]
  properties:
    text: {type: string}
    count: {type: integer}
    limit: {type: number}
    customer: {type: object, required: [name], properties: {name: {type: string}}}
nodes:
  intent: {op: LLM_CLASSIFY, labels: [refund, other], out: $vars.intent}
  sums:
    op: PACK
    after: intent
    value: 1
    checks:
      - $in.text > 100
      - $in.limit > 0
      - $in.count
      - $in.count == "3"
      - $vars.intent == "refnud"
      - $vars.intent in ["other", "Refund"]
      - $in.count / 0 > 1
      - matches($in.text, "(?=a)")
      - approved()
  greeting: {op: PACK, value: "Dear {{ $in.customer.name }}"}
  joined: {op: MERGE, values: [$in.text, $in.customer]}
output: null
