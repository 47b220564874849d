lattice: 1
name: invoice-payment
description: Reads an invoice, matches it to its order, and posts it to the ledger once.

input:
  type: object
  required: [text]
  properties:
    text: {type: string, maxLength: 6000}

key: $in.text   # The same invoice again, under any file name, gets its first run.
budget: {tokens: 200000}

nodes:
  read:
    op: LLM_EXTRACT
    input: $in.text
    instruction: Copy the details of an invoice.
    schema:
      type: object
      required: [invoice_number, order, lines, subtotal, tax, total]
      properties:
        invoice_number: {type: string, pattern: "^[A-Z0-9/-]*[0-9]{4,}$"}
        order: {type: string, pattern: "^PO-[0-9]{4}$"}
        lines:
          type: array
          minItems: 1
          maxItems: 30
          items:
            type: object
            required: [description, quantity, unit_price, amount]
            properties:
              description: {type: string}
              quantity: {type: number}
              unit_price: {type: number}
              amount: {type: number}
        subtotal: {type: number, description: the net amount before tax}
        tax: {type: number, description: the amount of tax}
        total: {type: number, description: the amount with tax}
    quote: [invoice_number, order, lines, subtotal, tax, total]
    checks:
      - all(round(line.quantity * line.unit_price, 2) == line.amount for line in $out.lines)
      - sum($out.lines[*].amount) == $out.subtotal
      - $out.subtotal + $out.tax == $out.total
    out: $vars.invoice

  correct:
    op: HUMAN
    corrects: read
    out: $vars.invoice

  look_up:
    op: TOOL_CALL
    join: any
    tool: find_order
    args: {number: $vars.invoice.order}
    out: $vars.order

  no_order:
    op: FAIL
    message: "the ERP has no order {{ $vars.invoice.order }}"

  compare:
    op: PACK
    value: >-
      {{ [line.description for line in $vars.invoice.lines
          if not any(ordered.quantity == line.quantity and ordered.unit_price == line.unit_price
                     for ordered in $vars.order.lines)] }}
    out: $vars.not_ordered

  match:
    op: PACK
    value: >-
      {{ len($vars.not_ordered) == 0 and $vars.invoice.total == $vars.order.total
         and contains($in.text, $vars.order.supplier) }}
    out: $vars.matches

  query:
    op: HUMAN
    ask: >-
      Invoice {{ $vars.invoice.invoice_number }} does not match {{ $vars.invoice.order }}, which is
      for {{ $vars.order.total }} from {{ $vars.order.supplier }}. It bills {{ $vars.invoice.total }}.
      Lines that differ: {{ $vars.not_ordered }}. Post it anyway?
    out: $vars.decision

  approve:
    op: HUMAN
    ask: "Post {{ $vars.invoice.total }} to {{ $vars.order.supplier }}? It is above the limit."
    out: $vars.decision

  post:
    op: TOOL_CALL
    join: any
    tool: post_invoice
    args:
      order: $vars.invoice.order
      number: $vars.invoice.invoice_number
      total: $vars.invoice.total
    key: $vars.invoice.order + " " + $vars.invoice.invoice_number   # A reprint is not posted again.
    out: $vars.posted

edges:
  - {from: read, to: look_up}
  - {from: read, to: correct, outcome: [unsure, failed]}
  - {from: correct, to: look_up}
  - {from: look_up, to: no_order, when: not exists($vars.order)}
  - {from: look_up, to: compare, when: exists($vars.order)}
  - {from: compare, to: match}
  - {from: match, to: query, when: not $vars.matches}
  - {from: match, to: approve, when: $vars.matches and $vars.invoice.total > 1000}
  - {from: match, to: post, when: $vars.matches and $vars.invoice.total <= 1000}
  - {from: query, to: post, when: $vars.decision.approved}
  - {from: approve, to: post, when: $vars.decision.approved}

output:
  number: $vars.invoice.invoice_number
  order: $vars.invoice.order
  lines: $vars.invoice.lines
  total: $vars.invoice.total
  entry: $vars.posted.entry ?? null
