lattice: 1
name: schemas
schemas:
  Line: {type: object, properties: {amount: {type: float}}}
  Tree: {type: object, properties: {kids: {type: array, items: {$ref: Tree}}}}
  Self: {$ref: Self}
input:
  type: object
  required: [txet]
  properties:
    text: {type: string, maxlength: 100, required: true}
    note: string
nodes:
  fields: {op: LLM_EXTRACT, schema: {total: {type: number}}}
  missing: {op: LLM_EXTRACT, schema: {$ref: "#/schemas/Lines"}}
  remote: {op: LLM_EXTRACT, schema: {$ref: "https://example.com/line.json"}}
  recursive: {op: LLM_EXTRACT, schema: {$ref: Tree}}
  list: {op: LLM_EXTRACT, schema: {type: array}}
  pattern:
    op: HUMAN
    ask: Which?
    schema: {type: string, pattern: "(?<=a)b"}
  bound:
    op: HUMAN
    ask: How many?
    schema: {type: integer, minimum: few}
output: null
