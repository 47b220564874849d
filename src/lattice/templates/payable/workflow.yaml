lattice: 1
name: payable
description: Finds the invoices in a mail or a file, and has each one approved and posted.
input:
  type: object
  required: [name, text, attachments]
  properties:
    name: {type: string}
    text: {type: string}
    subject: {type: string}
    thread: {type: object}
    invoice: &e_invoice
      required: [number, date, total, is_credit]
      properties:
        number: {type: string}
        date: {type: string, format: date}
        total: {type: number}
        is_credit: {type: boolean}
        seller: {type: string}
        currency: {type: string}
        order: {type: string}
    attachments:
      items:
        required: [name, text, attachments]
        properties:
          name: {type: string}
          text: {type: string}
          error: {type: string}
          invoice: *e_invoice
          attachments: {type: array}

nodes:
  # Terms, logos and delivery notes state no amount, so they are passed over.
  priced:
    op: PACK
    value: >-
      {{ [file for file in $in.attachments
          if exists(file.invoice) or matches(file.text, '\d[.,]\d\d([^.,\d]|[.,]\D|$)|[$€£¥₹] ?\d|\d ?[€円元]')] }}
    out: $vars.priced

  each:
    op: MAP
    after: priced
    over: $vars.priced if len($vars.priced) > 0 else [$in]
    as: file
    max_items: 50
    body:
      nodes:
        invoice:
          op: CALL
          workflow: invoice.yaml
          input: {text: $tmp.file.text, stated: $tmp.file.invoice ?? null, thread: $in.thread}
          out: $tmp.result
        # Nobody watches an unattended run, so what fails becomes a question.
        failed:
          op: HUMAN
          assignee: clerks
          ask: >-
            {{ $tmp.file.name }} was not posted:
            {{ "its number was posted meanwhile, with other details" if $ctx.nodes.invoice.code == "key_conflict"
               else $ctx.nodes.invoice.error }}. Have you dealt with it?
      edges:
        - {from: invoice, to: failed, outcome: failed}
      output: $tmp.result ?? null
    out: $vars.invoices

  unopened:
    op: PACK
    value: "{{ [file.name for file in $in.attachments if exists(file.error) or len(file.attachments) > 0] }}"
    out: $vars.unopened
  open_by_hand:
    op: HUMAN
    assignee: clerks
    ask: "“{{ $in.subject }}” came with {{ join($vars.unopened) }}, which may hold an invoice. Have you dealt with it?"

edges:
  - {from: unopened, to: open_by_hand, when: len($vars.unopened) > 0}

output: {invoices: $vars.invoices}
