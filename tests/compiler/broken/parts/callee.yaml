lattice: 1
name: callee
input: {type: object, required: [text], properties: {text: {type: string}}}
key: $in.text
nodes:
  peek: {op: PACK, value: $vars.all}
  back: {op: CALL, workflow: ../nesting.yaml}
output: null
