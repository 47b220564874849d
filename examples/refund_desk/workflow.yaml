lattice: 1
name: refund-desk
description: Refunds small amounts at once, and asks a person about the rest.

input:
  type: object
  required: [message]
  properties:
    message: {type: string, maxLength: 2000}

budget: {tokens: 150000}

nodes:
  topic:
    op: LLM_CLASSIFY
    input: $in.message
    labels:
      refund: The customer asks for money back.
      question: The customer asks about delivery, a product or anything else.
    out: $vars.topic

  request:
    op: LLM_EXTRACT
    input: $in.message
    instruction: Which order is this about, and how much money does the customer ask for?
    schema:
      type: object
      required: [order_number, amount]
      properties:
        order_number: {type: string, pattern: "^ORD-[0-9]{5}$"}
        amount: {type: number, exclusiveMinimum: 0}
    quote: [order_number, amount]
    out: $vars.request

  order:
    op: TOOL_CALL
    tool: find_order
    args: {order_number: $vars.request.order_number}
    out: $vars.order

  too_much:
    op: FAIL
    message: "{{ $vars.request.amount }} is more than the {{ $vars.order.paid }} that was paid"

  review:
    op: HUMAN
    ask: "Refund {{ $vars.request.amount }} for the {{ $vars.order.item }}?"
    timeout: 3d
    out: $vars.review

  pay:
    op: TOOL_CALL
    join: any
    tool: refund
    args: {order_number: $vars.request.order_number, amount: $vars.request.amount}
    key: $vars.request.order_number
    out: $vars.refund

edges:
  - {from: topic, to: request, when: '$vars.topic == "refund"'}
  - {from: request, to: order}
  - from: order
    to: too_much
    when: $vars.request.amount > $vars.order.paid
  - from: order
    to: pay
    when: $vars.request.amount <= $vars.order.paid and $vars.request.amount <= 50
  - from: order
    to: review
    when: $vars.request.amount <= $vars.order.paid and $vars.request.amount > 50
  - {from: review, to: pay, when: $vars.review.approved}

policies:
  - name: a-person-approves-large-refunds
    tool: refund
    require: $args.amount <= 50 or approved()
  - name: never-more-than-was-paid
    tool: refund
    require: $args.amount <= $vars.order.paid

output:
  topic: $vars.topic
  refund: $vars.refund ?? null
