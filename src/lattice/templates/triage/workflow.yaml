lattice: 1
name: triage
description: Send each support ticket to a team, with its priority, order and amount.
input:
  type: object
  required: [text]
  properties:
    text: {type: string, maxLength: 4000}

nodes:
  # A small head, fitted from team.jsonl, answers this in milliseconds. More examples make it better.
  team:
    op: LLM_CLASSIFY
    input: $in.text
    instruction: Which team of an online shop should handle this ticket?
    labels:
      payments: charges, refunds, invoices, discounts
      delivery: late or lost parcels, tracking, addresses
      products: faulty, damaged or unwanted goods, exchanges
      website: logging in, accounts, the app or site
      safety: a product caused fire, smoke, shock or injury
      fraud: someone else is using the customer's account or card
    examples: team.jsonl
    min_confidence: 0.6
    out: $vars.team

  # Quoted fields can only be copied from the ticket, so they are never made up.
  details:
    op: LLM_EXTRACT
    input: $in.text
    schema:
      type: object
      required: [order_id, amount]
      properties:
        order_id: {type: [string, "null"], pattern: "^A-[0-9]{4}$"}
        amount: {type: [string, "null"], pattern: '^[$€£][0-9,]+(\.[0-9]{2})?$'}
    quote: [order_id, amount]
    examples: details.jsonl
    out: $vars.details

  # The team already says how urgent a ticket is, so a rule sets the priority, with no model.
  route:
    op: SWITCH
    value: $vars.team
  escalate:
    op: PACK
    value: {priority: urgent, queue: on-call}
    out: $vars.routing
  enqueue:
    op: PACK
    value: {priority: normal, queue: "{{ $vars.team }}-inbox"}
    out: $vars.routing
  # A ticket that the head is unsure of is not sent to a guessed team.
  set_aside:
    op: PACK
    value: {priority: normal, queue: front-desk}
    out: $vars.routing

edges:
  - {from: team, to: route}
  - {from: team, to: set_aside, outcome: unsure}
  - {from: route, to: escalate, case: safety}
  - {from: route, to: escalate, case: fraud}
  - {from: route, to: enqueue, default: true}

output:
  team: $vars.team ?? null
  priority: $vars.routing.priority
  queue: $vars.routing.queue
  order_id: $vars.details.order_id
  amount: $vars.details.amount
