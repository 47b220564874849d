lattice: 1
name: invoices
description: Read the invoice in each mail, PDF, photo, Word file or e-invoice.
input:
  type: object
  required: [name, text]
  properties:
    name: {type: string}
    text: {type: string}
    from: {type: string}
    invoice: {type: object}
    attachments: {type: array}

nodes:
  # A mail may carry several invoices, and terms or a delivery note beside them. See sorting.py.
  find:
    op: TOOL_CALL
    tool: find_invoices
    args: {document: $in}
    out: $vars.found

  none:
    op: FAIL
    message: "{{ join(['no invoice was found in it'] + $vars.found.other_files, '; passed over ') }}"

  # An e-invoice states its own fields, so only the others are extracted.
  printed:
    op: MAP
    after: find
    over: $vars.found.printed
    as: file
    max_items: 50
    body:
      nodes:
        # Quoted fields can only be copied from the text. A doubt here makes the row `unsure`.
        essentials:
          op: LLM_EXTRACT
          input: $tmp.file.text
          instruction: Copy the details of an invoice or a receipt.
          schema:
            type: object
            required: [number, date, total]
            properties:
              number: {type: [string, "null"], maxLength: 40, description: the invoice number}
              date: {type: string, format: date, description: the invoice date}
              total: {type: number, description: the total including tax}
          quote: [number, date, total]
          out: $tmp.essentials

        # A doubt in these two only leaves their cells empty.
        details:
          op: LLM_EXTRACT
          after: essentials
          input: $tmp.file.text
          instruction: Copy the details of an invoice or a receipt.
          schema:
            type: object
            required: [due, net, tax]
            properties:
              due: {type: [string, "null"], format: date, description: the due date}
              net: {type: [number, "null"], description: the net total before tax}
              tax: {type: [number, "null"], description: the total tax}
          quote: [due, net, tax]
          checks:
            - $out.net == null or $out.tax == null or abs($out.net + $out.tax - $tmp.essentials.total) <= 0.05
            - $out.due == null or $out.due >= $tmp.essentials.date
          repairs: 0
          out: $tmp.details
        seller:
          op: LLM_EXTRACT
          after: essentials
          input: $tmp.file.text
          instruction: Copy the details of an invoice or a receipt.
          schema:
            type: object
            required: [seller]
            properties:
              seller: {type: string, maxLength: 100, description: the name of the seller}
          quote: [seller]
          repairs: 0
          out: $tmp.party
        leave_empty: {op: PACK, join: any, value: empty}
      edges:
        - {from: details, to: leave_empty, outcome: [unsure, failed]}
        - {from: seller, to: leave_empty, outcome: [unsure, failed]}
      output:
        file: $tmp.file.file
        read_from: text
        number: $tmp.essentials.number
        date: $tmp.essentials.date
        due: $tmp.details.due ?? null
        seller: $tmp.party.seller ?? null
        currency: $tmp.file.currency
        net: $tmp.details.net ?? null
        tax: $tmp.details.tax ?? null
        total: $tmp.essentials.total
        is_credit: $tmp.file.is_credit
    out: $tmp.printed

  all:
    op: PACK
    after: printed
    value: $vars.found.stated + $tmp.printed
    out: $vars.invoices

edges:
  - {from: find, to: none, when: len($vars.found.stated) + len($vars.found.printed) == 0}

output:
  number: $vars.invoices[0].number ?? null
  date: $vars.invoices[0].date ?? null
  due: $vars.invoices[0].due ?? null
  seller: $vars.invoices[0].seller ?? null
  currency: $vars.invoices[0].currency ?? null
  net: $vars.invoices[0].net ?? null
  tax: $vars.invoices[0].tax ?? null
  total: $vars.invoices[0].total ?? null
  is_credit: $vars.invoices[0].is_credit ?? null
  file: $vars.invoices[0].file ?? null
  read_from: $vars.invoices[0].read_from ?? null
  more_invoices: "{{ [each for each in $vars.invoices if each != ($vars.invoices[0] ?? null)] }}"
  other_files: $vars.found.other_files
