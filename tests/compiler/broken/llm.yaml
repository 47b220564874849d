lattice: 1
name: llm
nodes:
  intent:
    op: LLM_CLASSIFY
    input: "{{ $in.text }}."
    labels: [refund, other]
    examples: parts/intents.jsonl
    escalate:
      - {to: MEDIUM_PLAN, after: [invalid, unshure]}
      - {to: SMALL_EXEC}
  claim:
    op: LLM_EXTRACT
    schema:
      type: object
      properties:
        paid: {type: boolean}
        lines: {type: array, items: {type: object, properties: {amount: {type: number}}}}
    quote: [paid, lines, lines.amont]
    locale: german
    examples: parts/none.jsonl
  pick: {op: LLM_CHOOSE, from: [{sku: a}, {sku: b}], examples: ../support.py}
  words: {op: LLM_CHOOSE, from: [a, b]}
  reply: {op: LLM_WRITE}
output: null
