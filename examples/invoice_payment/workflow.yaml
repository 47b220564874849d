lattice: 1
name: invoice-payment
description: >-
  Pays an invoice to the account on file. An account number that is known only from the invoice
  is never paid before a person has seen it.

input:
  type: object
  required: [text]
  properties:
    text: {type: string, maxLength: 4000}

budget: {tokens: 150000}

nodes:
  read:
    op: LLM_EXTRACT
    input: $in.text
    instruction: Read this invoice.
    schema:
      type: object
      required: [supplier, number, total, iban]
      properties:
        supplier: {type: string, maxLength: 80, description: The company that sent the invoice.}
        number: {type: string, maxLength: 30, description: The invoice number.}
        total: {type: number, exclusiveMinimum: 0, description: The total due.}
        iban: {type: string, pattern: "^[A-Z]{2}[0-9]{2}[A-Z0-9]{11,30}$"}
    quote: [supplier, number, total, iban]
    out: $vars.invoice

  look_up:
    op: TOOL_CALL
    tool: account_on_file
    args: {supplier: $vars.invoice.supplier}
    out: $vars.on_file

  new_account:
    op: HUMAN
    ask: "No account is on file for {{ $vars.invoice.supplier }}. Pay the one on the invoice?"
    out: $vars.decision

  pay:
    op: TOOL_CALL
    join: any
    tool: transfer
    args:
      iban: $vars.on_file ?? $vars.invoice.iban
      amount: $vars.invoice.total
      reference: $vars.invoice.number
    key: $vars.invoice.supplier + "/" + $vars.invoice.number
    out: $vars.transfer

edges:
  - {from: read, to: look_up}
  - {from: look_up, to: pay, when: exists($vars.on_file)}
  - {from: look_up, to: new_account, when: not exists($vars.on_file)}
  - {from: new_account, to: pay, when: $vars.decision.approved}

output:
  supplier: $vars.invoice.supplier
  total: $vars.invoice.total
  transfer: $vars.transfer ?? null
