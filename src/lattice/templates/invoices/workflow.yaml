lattice: 1
name: invoices
description: Read the invoice in each mail, PDF, photo, Word file or e-invoice.

schemas:
  EInvoice:
    type: object
    required: [number, date, total, is_credit]
    properties:
      number: {type: string}
      date: {type: string}
      due: {type: string}
      seller: {type: string}
      currency: {type: string}
      net: {type: number}
      tax: {type: number}
      total: {type: number}
      is_credit: {type: boolean}

input:
  type: object
  required: [name, text]
  properties:
    name: {type: string}
    text: {type: string}
    from: {type: string}
    invoice: {$ref: EInvoice}
    attachments:
      type: array
      default: []
      items:
        required: [name, text, attachments]
        properties:
          name: {type: string}
          text: {type: string}
          error: {type: string}
          from: {type: string}
          invoice: {$ref: EInvoice}
          # Those of a mail that was forwarded as an attachment.
          attachments:
            type: array
            items:
              required: [name, text]
              properties:
                name: {type: string}
                text: {type: string}
                error: {type: string}
                from: {type: string}
                invoice: {$ref: EInvoice}

nodes:
  forwarded:
    op: MERGE
    strategy: concat
    values: $in.attachments[*].attachments
    out: $tmp.forwarded

  # A mail may also carry terms or a delivery note, so each document is ranked by how much it looks
  # like an invoice: by an amount, a total and a title. A mail's own text ranks below its files.
  rank:
    op: PACK
    after: forwarded
    value: >-
      {{ [{name: file.name, text: file.text, invoice: file.invoice, error: file.error,
           is_mail: exists(file.from),
           rank: (1 if matches(file.text, '\d[.,]\d\d\b|[$€£¥₹] ?\d|\d ?[€円元]') else 0)
             + (2 if matches(file.text, '(?i)(total|amount|balance|to pay|summe|gesamt|betrag|montant|à payer|import[eo]|totaal|te betalen|razem|zapłaty|celkem|betala|итого|合计|合計).{0,40}\s?.{0,40}\d') else 0)
             + (2 if matches(file.text, '(?im)(^|\| ).{0,20}(invoice|receipt|\bbill\b|credit note|rechnung|gutschrift|quittung|fa[ck]?t+u+r|avoir|счёт|счет|发票|請求書).{0,40}($| \|)') else 0)
             - (2.5 if exists(file.from) else 0)}
          for file in [{name: $in.name, text: $in.text, from: $in.from, invoice: $in.invoice, error: null}]
            + $in.attachments + $tmp.forwarded] }}
    out: $tmp.files

  # An e-invoice states its own fields, so it needs no model.
  stated:
    op: PACK
    after: rank
    value: >-
      {{ [{file: file.name, read_from: "e-invoice", number: file.invoice.number,
           date: file.invoice.date, due: file.invoice.due, seller: file.invoice.seller,
           currency: file.invoice.currency, net: file.invoice.net, tax: file.invoice.tax,
           total: file.invoice.total, is_credit: file.invoice.is_credit}
          for file in $tmp.files if exists(file.invoice)] }}
    out: $tmp.stated

  # The best ranked of the rest are read, unless they are printed copies of an e-invoice.
  choose:
    op: PACK
    after: stated
    value: >-
      {{ [file for file in $tmp.files
          if file.rank > 0 and file.rank == max($tmp.files[*].rank) and not exists(file.invoice)
             and not any(each.number in file.text for each in $tmp.stated)] }}
    out: $tmp.chosen

  printed:
    op: MAP
    after: choose
    over: $tmp.chosen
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

        # A doubt here only leaves these cells empty.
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

        currencies:
          op: PACK
          join: any
          value: >-
            {{ [each.code for each in [
                  {code: "EUR", sign: '€|\bEUR\b'}, {code: "GBP", sign: '£|\bGBP\b'},
                  {code: "CHF", sign: '\bCHF\b'}, {code: "USD", sign: 'US\$|\bUSD\b'}]
                if matches($tmp.file.text, each.sign)] }}
          out: $tmp.currencies
      edges:
        - {from: details, to: currencies, outcome: [ok, unsure, failed]}
      output:
        file: $tmp.file.name
        read_from: text
        number: $tmp.essentials.number
        date: $tmp.essentials.date
        due: $tmp.details.due ?? null
        seller: null
        currency: "{{ $tmp.currencies[0] ?? null if len($tmp.currencies) == 1 else null }}"
        net: $tmp.details.net ?? null
        tax: $tmp.details.tax ?? null
        total: $tmp.essentials.total
        is_credit: >-
          {{ matches($tmp.file.text, '(?im)(^|\| )(credit (note|memo)|gutschrift|(facture d.)?avoir|nota de crédito|nota di credito|creditnota)\b[^|\n]*$') }}
    out: $tmp.printed

  invoices:
    op: PACK
    after: printed
    value: $tmp.stated + $tmp.printed
    out: $tmp.invoices
  first:
    op: PACK
    value: $tmp.invoices[0]
    out: $vars.first
  none:
    op: FAIL
    message: >-
      no invoice was found in it{{ join(["; " + file.name + ": " + file.error
                                         for file in $tmp.files if exists(file.error)], "") }}

edges:
  - {from: invoices, to: first, when: len($tmp.invoices) > 0}
  - {from: invoices, to: none, when: len($tmp.invoices) == 0}

output:
  number: $vars.first.number
  date: $vars.first.date
  due: $vars.first.due
  seller: $vars.first.seller
  currency: $vars.first.currency
  net: $vars.first.net
  tax: $vars.first.tax
  total: $vars.first.total
  is_credit: $vars.first.is_credit
  file: $vars.first.file
  read_from: $vars.first.read_from
  more_invoices: >-
    {{ [each for each in $tmp.invoices if each != $vars.first
        and (each.number == null or each.number != $vars.first.number or each.total != $vars.first.total)] }}
  other_files: >-
    {{ [file.name + (": " + file.error if exists(file.error) else "") for file in $tmp.files
        if not file.is_mail and file.name not in $tmp.invoices[*].file] }}
