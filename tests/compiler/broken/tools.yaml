lattice: 1
name: tools
input:
  type: object
  required: [order]
  properties: {order: {type: string}, amount: {type: number}}
nodes:
  unknown: {op: TOOL_CALL, tool: refnud}
  undeclared: {op: TOOL_CALL, tool: send_email}
  misspelt: {op: TOOL_CALL, tool: refund, args: {order: $in.order, amount: 1}}
  missing: {op: TOOL_CALL, tool: refund, args: {order_id: A-1}}
  wrong: {op: TOOL_CALL, tool: refund, args: {order_id: 1234, amount: $in.amount}, key: $in.amount}
  label: {op: TOOL_CALL, tool: lookup, args: {kind: orders}}
  agent: {op: AGENT, agent: helpr, task: Help.}
  fix: {op: HUMAN, corrects: label}
  mute: {op: HUMAN}
policies:
  - {name: typo, tool: lookup, require: $args.knd == "order"}
  - {name: nowhere, at: lable, require: approved()}
  - {name: loose, require: approved()}
  - {name: typo, tool: refund, require: approved()}
  - {name: earlier, at: mute, require: called("lokup")}
  - {name: absent, tool: refunds, require: approved()}
output: null
