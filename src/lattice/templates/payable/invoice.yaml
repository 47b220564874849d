lattice: 1
name: invoice
description: Reads one invoice, matches its supplier, has it approved, and posts it once.
input:
  type: object
  required: [text]
  properties:
    text: {type: string}
    thread: {type: [object, "null"]}   # Only a mail has one.
    stated:                            # An e-invoice's own fields.
      type: [object, "null"]
      required: [number, date, total, is_credit]
      properties:
        number: {type: string}
        date: {type: string, format: date}
        total: {type: number}
        is_credit: {type: boolean}
        seller: {type: [string, "null"]}
        currency: {type: [string, "null"]}
        order: {type: [string, "null"]}

nodes:
  # 1. Read it. A clerk corrects a doubtful number, date or total.
  begin: {op: PACK, value: $in.stated, out: $vars.stated}
  take: {op: PACK, value: $vars.stated, out: $vars.invoice}
  # Such a title leaves the total's sign in doubt: a "Gutschrift" may also be a self-billed invoice.
  title:
    op: PACK
    value: >-
      {{ matches($in.text, '(?im)(^|\| )(credit (note|memo)|gutschrift|storno|(facture d.)?avoir|nota d[ei] cr[eé]dito|creditnota)') }}
    out: $vars.may_be_credit
  read:
    op: LLM_EXTRACT
    after: title
    input: $in.text
    instruction: Copy the details of an invoice.
    schema:
      required: [number, date, total]
      properties:
        number: {type: string, minLength: 1, maxLength: 40, description: the invoice number}
        date: {type: string, format: date, description: the invoice date}
        total: {type: number, description: the total including tax}
    quote: [number, date, total]
    out: $vars.invoice
  correct:
    op: HUMAN
    corrects: read
    assignee: clerks
    ask: Check these details. The total is negative for a credit note, and 0 if this is no invoice.
    out: $vars.invoice
  has_total: {op: PACK, join: any, value: $vars.invoice.total != 0, out: $vars.has_total}

  # These are read apart, so that a doubt in one does not cast doubt on the rest.
  read_seller:
    op: LLM_EXTRACT
    input: $in.text
    instruction: Copy the details of an invoice.
    schema:
      required: [seller]
      properties: {seller: {type: string, maxLength: 100, description: the name of the seller}}
    quote: [seller]
    repairs: 0
    out: $vars.party
  read_currency:
    op: LLM_EXTRACT
    input: $in.text
    instruction: Copy the details of an invoice.
    schema: {properties: {currency: {type: string, pattern: "^[A-Z]{3}$"}}}
    min_confidence: 0   # Even a guess is compared with the supplier's currency.
    repairs: 0
    out: $vars.money
  details:
    op: PACK
    join: any
    value:
      seller: $vars.stated.seller ?? $vars.party.seller ?? ""
      currency: $vars.stated.currency ?? $vars.money.currency ?? null
    out: $vars.details

  # 2. Match the supplier. A clerk chooses unless one row is sure.
  match: {op: TOOL_CALL, tool: supplier, args: {name: $vars.details.seller}, out: $vars.found}
  which:
    op: HUMAN
    join: any
    assignee: clerks
    ask: >-
      Which supplier sent invoice {{ $vars.invoice.number }}? Give its id from suppliers.csv.
      {{ join(["It may be " + each.id + ", " + each.name + "." for each in $vars.found.candidates ?? []], " ") }}
    schema: {required: [id], properties: {id: {type: string, minLength: 1}}}
    out: $vars.chosen
  look_up: {op: TOOL_CALL, after: which, tool: supplier, args: {id: $vars.chosen.id}, out: $vars.found}
  no_supplier: {op: FAIL, message: "suppliers.csv has no supplier {{ $vars.chosen.id }}"}
  supplier: {op: PACK, join: any, value: $vars.found.row, checks: [exists($out)], out: $vars.supplier}
  other_currency:
    op: FAIL
    message: "it is in {{ $vars.details.currency }}, and {{ $vars.supplier.name }} is paid in {{ $vars.supplier.currency }}"
  total:
    op: PACK
    value: "{{ -abs($vars.invoice.total) if $vars.stated.is_credit ?? false else $vars.invoice.total }}"
    out: $vars.total

  # 3. Trouble nobody with an invoice that is already in the books.
  earlier:
    op: TOOL_CALL
    after: total
    tool: find_bill
    args: {supplier: $vars.supplier.id, number: $vars.invoice.number}
    out: $vars.earlier
  changed:
    op: FAIL
    message: "invoice {{ $vars.invoice.number }} is already in the books, with another total"
  is_new: {op: PACK, value: $vars.supplier.needs_order and not exists($vars.stated.order), out: $vars.seek_order}

  # 4. Find the order number, if this supplier must give one: in the invoice, from the sender, or from a clerk.
  read_order:
    op: LLM_EXTRACT
    input: $in.text
    instruction: Copy the details of an invoice.
    schema: &order
      required: [order_number]
      properties: {order_number: {type: string, maxLength: 40, description: the purchase order number}}
    quote: [order_number]
    repairs: 0
    out: $vars.order
  ask_sender:
    op: TOOL_CALL
    tool: mail
    args:
      in_reply_to: $in.thread
      text: "Thank you for invoice {{ $vars.invoice.number }}. Please reply with our purchase order number."
    out: $vars.asked
  reply:
    op: WAIT
    after: ask_sender
    event: reply
    key: $vars.asked.key
    timeout: 7d
    schema: {required: [reply], properties: {reply: {type: string}}}
    out: $vars.reply
  read_reply:
    op: LLM_EXTRACT
    after: reply
    input: $vars.reply.reply
    instruction: Copy the purchase order number from this reply.
    schema: *order
    quote: [order_number]
    out: $vars.order
  ask_clerk:
    op: HUMAN
    join: any
    assignee: clerks
    ask: >-
      Which order is invoice {{ $vars.invoice.number }} from {{ $vars.supplier.name }} for?
      {{ "They replied: " + $vars.reply.reply if exists($vars.reply) else "" }}
    schema: *order
    out: $vars.order

  # 5. Approve and post. The policies in lattice.toml prove that no path goes round the approvals.
  bill:
    op: PACK
    join: any
    value:
      supplier: $vars.supplier.id
      number: $vars.invoice.number
      date: $vars.invoice.date
      total: $vars.total
      currency: $vars.supplier.currency
      purchase_order: $vars.order.order_number ?? $vars.stated.order ?? null
    out: $vars.bill
  manager:
    op: HUMAN
    after: bill
    assignee: $vars.supplier.manager
    among: managers
    remind: 1d
    ask: &question "Post {{ $vars.bill.total }} {{ $vars.bill.currency }} to {{ $vars.supplier.name }}, for invoice {{ $vars.bill.number }}?"
    out: $vars.first
  finance: {op: HUMAN, assignee: finance, remind: 1d, ask: *question, out: $vars.second}
  post:
    op: TOOL_CALL
    join: any
    tool: post_bill
    args: $vars.bill
    key: $vars.bill.supplier + " " + $vars.bill.number   # Two copies that both wait are posted once.
    out: $vars.posted

edges:
  - {from: begin, to: take, when: exists($vars.stated)}
  - {from: begin, to: title, when: not exists($vars.stated)}
  - {from: read, to: correct, outcome: [unsure, failed]}
  - {from: take, to: has_total}
  - {from: read, to: correct, when: $vars.may_be_credit and $vars.invoice.total > 0}
  - {from: read, to: has_total, when: not ($vars.may_be_credit and $vars.invoice.total > 0)}
  - {from: correct, to: has_total}
  - {from: has_total, to: details, when: $vars.has_total and exists($vars.stated)}
  - {from: has_total, to: read_seller, when: $vars.has_total and not exists($vars.stated)}
  - {from: read_seller, to: read_currency, outcome: [ok, unsure, failed]}
  - {from: read_currency, to: details, outcome: [ok, unsure, failed]}

  - {from: details, to: match, when: $vars.details.seller != ""}
  - {from: details, to: which, when: $vars.details.seller == ""}
  - {from: match, to: which, when: not exists($vars.found.row)}
  - {from: match, to: supplier, when: exists($vars.found.row)}
  - {from: look_up, to: supplier, when: exists($vars.found.row)}
  - {from: look_up, to: no_supplier, when: not exists($vars.found.row)}
  - {from: supplier, to: total, when: ($vars.details.currency ?? $vars.supplier.currency) == $vars.supplier.currency}
  - {from: supplier, to: other_currency, when: ($vars.details.currency ?? $vars.supplier.currency) != $vars.supplier.currency}

  - {from: earlier, to: is_new, when: $vars.earlier.count == 0}
  - {from: earlier, to: changed, when: any(row.total != $vars.total for row in $vars.earlier.rows)}

  - {from: is_new, to: bill, when: not $vars.seek_order}
  - {from: is_new, to: read_order, when: $vars.seek_order}
  - {from: read_order, to: bill}
  - {from: read_order, to: ask_sender, outcome: [unsure, failed], when: exists($in.thread)}
  - {from: read_order, to: ask_clerk, outcome: [unsure, failed], when: not exists($in.thread)}
  - {from: ask_sender, to: ask_clerk, outcome: failed}
  - {from: reply, to: ask_clerk, outcome: failed}
  - {from: read_reply, to: ask_clerk, outcome: [unsure, failed]}
  - {from: read_reply, to: bill}
  - {from: ask_clerk, to: bill}

  - {from: manager, to: post, when: $vars.first.approved and abs($vars.bill.total) <= 5000}
  - {from: manager, to: finance, when: $vars.first.approved and abs($vars.bill.total) > 5000}
  - {from: finance, to: post, when: $vars.second.approved}

output:
  number: $vars.invoice.number
  result: >-
    {{ "posted" if exists($vars.posted) else "refused" if exists($vars.bill)
       else "already posted" if $vars.has_total else "no invoice" }}
